from tests.server.conftest import api, no_key_in_the_environment, site  # noqa: F401
