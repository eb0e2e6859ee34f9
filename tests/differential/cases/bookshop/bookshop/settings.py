BOT_NAME = "bookshop"
SPIDER_MODULES = ["bookshop.spiders"]
NEWSPIDER_MODULE = "bookshop.spiders"
COMMANDS_MODULE = "bookshop.commands"
TWISTED_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
USER_AGENT = "bookshop/1.0"
DOWNLOAD_DELAY = 0.01
AUTOTHROTTLE_ENABLED = True
AUTOTHROTTLE_START_DELAY = 0.01
CURRENCY = "GBP"
ITEM_PIPELINES = {"bookshop.pipelines.Prices": 300}
DOWNLOADER_MIDDLEWARES = {
    "bookshop.middlewares.Signing": 543,
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": 110,
    "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": None,
}
SPIDER_MIDDLEWARES = {"scrapy.spidermiddlewares.referer.RefererMiddleware": None}
FEEDS = {"items.jsonl": {"format": "jsonlines"}}
