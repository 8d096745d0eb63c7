"""`bidwell app`."""

from typing import Annotated

from typer import Option


def app(
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on.", show_default="any free one")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Plan budgets on a page in your browser. Your files stay on this computer."""
    from bidwell.app.serve import serve

    serve(port, open_browser=browser)


COMMANDS = [app]
