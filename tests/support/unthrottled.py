"""The server, with a larger allowance of registration writes and of Events.

The tests that share a server change its policy hundreds of times. With the shipped allowance, each change after the
first twenty would wait half a second. The servers that a test starts for itself run as shipped.
"""

import sys

import webhook.cli.serve.command
import webhook.server.lifecycle  # noqa: F401
from webhook.cli.main import main


def raise_allowance(name):
    holders = [module for path, module in sys.modules.items() if path.startswith("webhook.") and hasattr(module, name)]
    assert holders, f"the server has no constant {name} any more"
    for module in holders:
        setattr(module, name, 100_000)


raise_allowance("WRITE_BURST")
raise_allowance("BURST")
main()
