import time

import click

from promus_tides.tides import Settings, as_text, high_tide_after


def tides_command(settings: Settings) -> click.Command:
    @click.command()
    def tides() -> None:
        """Show the next high tide at each station."""
        for station, known in settings.stations.items():
            click.echo(f"{station}: {as_text(high_tide_after(known, time.time()))}")

    return tides
