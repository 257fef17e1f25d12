"""What the first release's `reidlib` script starts."""

from reidlib.commands.main import main as main
