import ssl
from types import SimpleNamespace

import pytest
import trustme


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """A server context for 127.0.0.1, and the settings that make a crawl trust it."""
    authority, file = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return SimpleNamespace(context=context, trust={"DOWNLOAD_CA_FILE": str(file)})
