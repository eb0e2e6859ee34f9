from scrapy.item import Field, Item


class Book(Item):
    title = Field()
    price = Field()
