from scrapy import cmdline
from scrapy.commands import ScrapyCommand


class Command(ScrapyCommand):
    requires_crawler_process = False

    def short_desc(self):
        return "Run another command line"

    def run(self, args, opts):
        settings = [f"--set={pair}" for pair in opts.set]
        cmdline.execute(["scrapy", "crawl", "authors", "-a", "who=bronte", *settings])
