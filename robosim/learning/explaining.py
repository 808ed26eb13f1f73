"""Runs the explanations of a controller's first copy, at no cost to a step that nobody follows.

A generator method `explain_NAME` runs around the method `NAME`, and is given the same arguments. Up
to its `yield` it sees the tables as they were. The `yield` gives it the method's result, and it
then returns choices or updates. It must change nothing that is learned, and draw no random number.

A user's controller may have such methods. Those for the bundled ones are in views/narration.py.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from robosim.abstraction.explanation import Choice, Update
from robosim.learning.controller import View

Explanation = Generator[None, Any, Sequence[Choice | Update]]
Telling = Explanation  # the name in stored runs' copies of users' controllers


class Account:
    """The choices and updates of the latest step.

    Until it is closed, it shadows each method that a narrator explains with one that also explains.
    `acted` is called after each choice, with what was in view.
    """

    def __init__(self, narrator: Any, acted: Callable[[View], None]) -> None:
        self._controller, self._shadows = narrator.controller, ExitStack()
        self.choices: list[Choice] = []
        self._updates: list[Update] = []
        for part, name, explain in narrator.explainers():
            self._shadow(part, name, partial(self._explained, explain))
        self._shadow(self._controller, "act", partial(self._act, acted))

    def take_updates(self) -> list[Update]:
        """Return what the latest step changed."""
        updates, self._updates, controller = self._updates, [], self._controller
        if updates:
            return sorted(updates, key=lambda update: update.minor)
        if not controller.agent.tables:
            return [Update("No update", remark="This controller learns nothing.")]
        if not controller.learning:
            return [Update("No update", remark="It only plays what it has learned.")]
        return [Update("Update", remark="This controller does not say what it changed.")]

    def close(self) -> None:
        self._shadows.close()

    def _shadow(self, part: object, name: str, call: Callable[..., Any]) -> None:
        """Replace a method with `call`, which is given the method and then its arguments."""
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

    def _explained(
        self, explain: Callable[..., Explanation], method: Callable, *arguments: Any
    ) -> Any:
        def guarded() -> Explanation:
            try:
                return (yield from explain(*arguments))
            except Exception as error:  # in a user's subclass, perhaps; looking must not end a run
                return [Update("Not explained", remark=repr(error)[:200])]

        explanation = guarded()
        goes_on = self._hear(explanation, None)
        result = method(*arguments)
        if goes_on:
            self._hear(explanation, result)
        return result

    def _hear(self, explanation: Explanation, result: object) -> bool:
        """Run an explanation up to its `yield`, or else to its end. Return whether it goes on."""
        try:
            explanation.send(result)
        except StopIteration as end:
            said = end.value or ()
            self.choices += [choice for choice in said if isinstance(choice, Choice)]
            self._updates += [update for update in said if isinstance(update, Update)]
            return False
        return True
