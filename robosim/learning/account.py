"""How a controller explains its first copy's steps, at no cost to a step that nobody follows.

A generator method `explain_NAME` runs around the method `NAME`, and is given the same arguments. Up
to its `yield` it sees the tables as they were. The `yield` gives it the method's result, and it
then returns choices or updates. It must change nothing that is learned, and draw no random number.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from robosim.abstraction.explanation import Choice, Update
from robosim.learning.controller import Controller, View
from robosim.learning.explaining import Telling

PREFIX = "explain_"


class Account:
    """Until it is closed, this shadows each explained method with one that also explains.

    `acted` is called after each choice, with what was in view.
    """

    def __init__(self, controller: Controller, acted: Callable[[View], None]) -> None:
        self._controller, self._shadows = controller, ExitStack()
        self.choices: list[Choice] = []
        self._updates: list[Update] = []
        controller.memo = {}
        for part in controller.explained_parts():
            for name in [it.removeprefix(PREFIX) for it in dir(part) if it.startswith(PREFIX)]:
                if callable(getattr(part, name, None)):
                    self._shadow(part, name, partial(self._explained, _explainer(part, name)))
        self._shadow(controller, "act", partial(self._act, acted))

    def take_updates(self) -> list[Update]:
        """Return what the latest step changed."""
        updates, self._updates, controller = self._updates, [], self._controller
        if updates:
            return sorted(updates, key=lambda it: it.minor)
        if not controller.agent.tables:
            return [Update("No update", remark="This controller learns nothing.")]
        if not controller.learning:
            return [Update("No update", remark="It only plays what it has learned.")]
        return [Update("Update", remark="This controller does not say what it changed.")]

    def close(self) -> None:
        self._shadows.close()

    def _shadow(self, part: object, name: str, call: Callable[..., Any]) -> None:
        """`call` is given the method, and then its arguments."""
        if name in vars(part):
            self._shadows.callback(setattr, part, name, getattr(part, name))
        else:
            self._shadows.callback(delattr, part, name)
        setattr(part, name, partial(call, getattr(part, name)))

    def _act(self, acted: Callable[[View], None], act: Callable[[View], Any], view: View) -> Any:
        self.choices = []
        action = act(view)
        acted(view)
        return action

    def _explained(self, explain: Callable[..., Telling], method: Callable, *arguments: Any) -> Any:
        telling = explain(*arguments)
        goes_on = self._hear(telling, None)
        result = method(*arguments)
        if goes_on:
            self._hear(telling, result)
        return result

    def _hear(self, telling: Telling, result: object) -> bool:
        """Run an explanation up to its `yield`, or else to its end. Return whether it goes on."""
        try:
            telling.send(result)
        except StopIteration as end:
            self.choices += [it for it in end.value if isinstance(it, Choice)]
            self._updates += [it for it in end.value if isinstance(it, Update)]
        except Exception as error:  # in a user's subclass, perhaps; looking must not end a run
            self._updates.append(Update("Not explained", remark=repr(error)[:200]))
        else:
            return True
        return False


def _explainer(part: object, name: str) -> Callable[..., Telling]:
    """A controller that replaces `act` or `learn` does not inherit the old one's explanation."""
    for kind in type(part).__mro__:
        if PREFIX + name in vars(kind):
            break
        if (
            name in vars(kind)
            and PREFIX + name in vars(Controller)
            and isinstance(part, Controller)
        ):
            return vars(Controller)[PREFIX + name].__get__(part)
    return getattr(part, PREFIX + name)
