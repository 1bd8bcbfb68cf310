"""The settings of contact detection, under `arms.NAME.contact` in the config."""

from __future__ import annotations

from robot_annotate.core.section import Positive, Section


class ContactParameters(Section, frozen=True):
    """Forces are in newtons and durations in seconds. docs/contact.md says how each is used."""

    least_force: Positive = 0.8
    """A weaker push is never a contact, however quiet the sensor."""
    baseline_wander: Positive = 3.0
    """The most that the free reading moves for causes that the model cannot see."""
    handling_force: Positive = 6.0
    """Moving fingers shove an object with up to this force, which is not the tool's contact."""
    gap: Positive = 0.05
    """A shorter break is part of the contact."""
    jam_force: Positive = 30.0
    """A force that rises past this with no progress is a jam."""
