"""Outside programs that play or engrave ABC, and HTML pages."""

from abccont.render.midi import Playback, play_abc
from abccont.render.output import render

__all__ = ["Playback", "play_abc", "render"]
