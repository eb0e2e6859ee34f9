from itemadapter import ItemAdapter
from scrapy.utils.project import get_project_settings

from bookshop.items import Book

settings = get_project_settings()


class Prices:
    def process_item(self, item, spider):
        if isinstance(item, Book):
            adapter = ItemAdapter(item)
            adapter["price"] = [adapter["price"], settings["CURRENCY"], spider.settings["CURRENCY"]]
        return item
