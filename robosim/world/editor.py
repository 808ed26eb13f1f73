"""What a person's edits on the page mean for a scene's keys."""

from robosim.arrays import Data


class Editor:
    """Each method takes a scene's keys, with every default filled in."""

    @staticmethod
    def measured(scene: Data) -> Data:
        """Return the fields that shape the layout, as it is: a drawing need not follow its keys."""
        return {}

    @staticmethod
    def typed(scene: Data, fields: Data) -> Data:
        """Return the dotted keys that bring about what was typed into some fields."""
        return fields

    @staticmethod
    def rearranges(change: Data) -> bool:
        """Return whether a change to the world is to its layout, and not a shove or the like."""
        return False

    @staticmethod
    def moved(scene: Data, change: Data) -> Data:
        """Return the keys of such a change, if it holds in every episode."""
        return {}

    @staticmethod
    def fixed(scene: Data, look: Data) -> Data:
        """Return the keys under which every episode is laid out as this one is."""
        return {}

    @staticmethod
    def for_file(written: Data) -> Data:
        """Return a scene's keys as written, without any that would override a later edit."""
        return written
