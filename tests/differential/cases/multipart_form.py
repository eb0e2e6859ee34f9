"""A form that asks for multipart, and a form name that matches nothing."""

import email
import os

import scrapy

SITE = os.environ["SITE"]


class Upload(scrapy.Spider):
    name = "upload"
    start_urls = [f"{SITE}/login"]

    def parse(self, response):
        yield scrapy.FormRequest.from_response(response, formname="upload", callback=self.echo)
        try:
            scrapy.FormRequest.from_response(response, formname="absent")
        except ValueError:
            yield {"absent": "refused"}

    def echo(self, response):
        head = b"Content-Type: " + response.request.headers["Content-Type"] + b"\r\n\r\n"
        message = email.message_from_bytes(head + response.json()["body"].encode("latin-1"))
        for part in message.get_payload():
            name = part.get_param("name", header="Content-Disposition")
            yield {name: part.get_payload(decode=True).decode()}
