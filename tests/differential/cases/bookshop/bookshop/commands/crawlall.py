from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.utils.conf import arglist_to_dict


class Command(ScrapyCommand):
    requires_project = True
    default_settings = {"CURRENCY": "never", "RETRY_TIMES": 7}

    def short_desc(self):
        return "Run every spider"

    def add_options(self, parser):
        ScrapyCommand.add_options(self, parser)
        parser.add_argument("-a", dest="spargs", action="append", default=[])

    def process_options(self, args, opts):
        ScrapyCommand.process_options(self, args, opts)
        try:
            opts.spargs = arglist_to_dict(opts.spargs)
        except ValueError:
            raise UsageError("Bad -a", print_help=False) from None

    def run(self, args, opts):
        print(args, self.settings["CURRENCY"], self.settings.getint("RETRY_TIMES"))
        for name in sorted(self.crawler_process.spider_loader.list()):
            self.crawler_process.crawl(name, **opts.spargs)
        self.crawler_process.start()
