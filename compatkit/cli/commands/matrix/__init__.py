import click

from compatkit.cli.group import PackageGroup


@click.group("matrix", cls=PackageGroup, package=__name__)
def command() -> None:
    """Inspect, prove and publish the matrices.

    \b
    Example:
      compatkit matrix list --ray 1
    """
