"""SMDP Q-learning over options (Bradtke & Duff, 1995; Sutton, Precup & Singh, 1999).

First each skill is pre-trained, and learns its own table from its own sub-reward. Then the policy
over options learns which option to start. After k steps of option o:

Q(s, o) ← Q(s, o) + α [r₁ + γ r₂ + … + γᵏ⁻¹ rₖ + γᵏ max Q(s', ·) − Q(s, o)]
"""

from typing import Any, ClassVar

import numpy as np
from msgspec.structs import force_setattr, replace

from robosim.abstraction import Abstraction, Declaration
from robosim.abstraction.explanation import Choice, Update, figure, state_in_words
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Name, Real
from robosim.errors import BadInput, about
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller, Exhibit, Phase, Step, View
from robosim.learning.explaining import Entry, State, Telling, chosen, counted, ending
from robosim.learning.skills.option_set import (
    Declared,
    OptionSet,
    SkillTypes,
    mirrored_states,
    skill_types,
)
from robosim.learning.skills.skill import Skill, require_plain
from robosim.learning.table import Table, best_value, compiled, next_alpha, nudge, value
from robosim.learning.tabular import make_table, step_sizes
from robosim.learning.tabular.exploration import choose

POLICY = "policy_over_options"  # as users name it
TABLE = "chooser"  # and as runs store it


@compiled
def update(q: Table, began: tuple, ended: tuple, copies: Flags, errors: Floats) -> None:
    """`earned` is r₁ + γ r₂ + … + γᵏ⁻¹ rₖ, and `discount` is γᵏ, or 0 if the task has ended."""
    states, options, earned, discount = began
    next_states, available, stopped = ended
    for copy in np.flatnonzero(copies):
        state, option = states[copy], options[copy]
        if stopped[copy] or not available[copy, option]:
            future = best_value(q, next_states[copy], available[copy])
        else:  # it would go on, as when time runs out
            future = value(q, next_states[copy], option)
        target = earned[copy] + discount[copy] * future
        error = errors[copy] = target - value(q, state, option)
        alpha = next_alpha(q, state, option)
        nudge(q, state, option, error, alpha)  # Q(s, o) += α × error


class Smdp(Controller):
    """Learns skills, and then when to use each."""

    independent_learners = True
    own_skills: ClassVar[SkillTypes] = {}  # a subclass's, beside those that the scene declares
    update = staticmethod(update)

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        # Each skill's `kind` and settings, by name; false drops an inherited one.
        skills: dict[Name, Declared | bool] = {}
        # Its states; the scene's own if absent. Axes may also use last_option, stalled (steps since
        # the closest approach to the goal), setback (metres lost since then), and with passages
        # room and goal_room. It takes no tilings, and its mirror needs an image of every option.
        policy_over_options: Declaration | None = None
        chooser: Declaration | None = None  # the same, as stored runs and scenes may spell it
        primitives: bool = True  # single actions are options too
        initial_value: Real = 0.0  # what the policy over options starts at

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.chooser is not None:
                force_setattr(self, POLICY, self.chooser)
                force_setattr(self, "chooser", None)

    @classmethod
    def skills_of(cls, parameters: Any) -> SkillTypes:
        return skill_types(parameters.skills) | cls.own_skills

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        skills = cls.skills_of(parameters).items()
        pretraining = [Phase(name, it.practice, it.scene) for name, (_, it) in skills]
        return [*pretraining, Phase("policy over options", table=TABLE)]

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """A skill that practises has keys of its own. So has a lone one, which leaves no choice."""
        skills, keys = cls.skills_of(parameters), ["alpha", "gamma", "epsilon"]
        if phase not in skills and len(skills) == 1 and not parameters.primitives:
            ((name, (kind, settings)),) = skills.items()
            if kind.is_one_option(settings):
                phase, keys = name, keys[:2]
        return [f"skills.{phase}.{key}" for key in keys] if phase in skills else keys

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings, copies = self.parameters, self.spec.copies
        self.options = OptionSet(self, self.skills_of(settings), settings.primitives)
        with about(POLICY):
            declared = settings.policy_over_options
            fields = [*self.spec.observation, *(self.options.context_fields() if declared else ())]
            self.abstraction = Abstraction(declared or self.spec.abstraction, fields)
            require_plain(self.abstraction)
            mirror = self._mirror()
        shape = (self.abstraction.states, len(self.options.names))
        values = self.table(TABLE, *shape, fill=settings.initial_value)
        visits = self.table(f"{TABLE} visits", *shape)
        self._q = make_table(values, visits, settings.alpha, *mirror)

        # Each copy's option: where it began, and what it has earned since.
        self.running, self.age = np.zeros((2, copies), np.int64)
        self.began_in = np.zeros((copies, 1), np.int64)
        self.earned, self.discount = np.zeros((2, copies))
        self.choosing, self.new_episode = np.ones((2, copies), bool)
        self._view: View | None = None  # the latest that it acted on
        self._tuned = settings
        # The skill that is being learned, if it is not the policy over options that is.
        practising = [it for it in self.options.skills if it.name == self.agent.phase]
        skills = self.options.skills if self._lone else practising * self.learning
        self.pupil: Skill | None = skills[0] if skills else None
        self._policy_errors = self.errors
        self.errors = self.pupil.errors if self.pupil else self.errors

    @property
    def q(self) -> Table:
        return Table(*self._q[:4], *step_sizes(self.parameters.alpha))

    @property
    def pretraining(self) -> bool:
        return self.learning and self.agent.phase in self.options.skill_names

    def states(self, view: View) -> Ints:
        declared = self.parameters.policy_over_options
        seen = self.options.with_context(view) if declared else view.observation
        return (self.learner * self.abstraction.states + self.abstraction(seen))[:, None]

    def act(self, view: View) -> Array:
        if self.new_episode.any():  # otherwise this is the view that `observe` has just had
            self.options.reset(view, self.new_episode)
            self.next_state, self.next_available = self.states(view), self.options.can_start(view)
        self.state, self.available = self.next_state, self.next_available
        if self.choosing.any():
            draws = self.rng.random(self.spec.copies)
            epsilon = 1.0 if self.pretraining else self.epsilon
            self.start(choose(self.q, self.state, self.candidates(), epsilon, 0.0, draws))
        self._view = view
        return self.options.act(view, self.running)

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        """A changed copy drops its option unjudged, and starts afresh from what it now sees."""
        self.options.reset(view, changed)
        self.next_state = np.where(changed[:, None], self.states(view), self.state)
        self.next_available = self.options.can_start(view)
        self.choosing, self.new_episode = changed, np.zeros_like(changed)
        return self.act(view)

    def candidates(self) -> Flags:
        """Return the options to choose from: in pre-training the skill's own, if one can start."""
        return self.preferring(self.agent.phase) if self.pretraining else self.available

    def preferring(self, skill: str) -> Flags:
        own = self.available & (self.options.skill_names == skill)
        return np.where(own.any(axis=1, keepdims=True), own, self.available)

    def start(self, chosen: Ints) -> None:
        copies = self.choosing
        self.running[copies], self.began_in[copies] = chosen[copies], self.state[copies]
        self.age[copies], self.earned[copies], self.discount[copies] = 0, 0.0, 1.0
        self.options.begin(self.running, copies)

    def observe(self, step: Step) -> None:
        """Options must be followed in a test too, so learning happens here, beside that."""
        if self.agent.parameters is not self._tuned:
            self._tuned, skills = self.parameters, self.skills_of(self.parameters)
            for skill in self.options.skills:
                skill.retune(skills[skill.name][1])
        self.options.advance(step.after)
        self.age += 1
        self.earned += self.discount * self.reward(step)
        self.discount *= self.gamma * ~step.terminated
        self.next_state = self.states(step.after)
        self.next_available = self.options.can_start(step.after)
        self.stopped = self.stops(step)
        self.choosing, self.new_episode = self.stopped | step.ended, step.ended
        if self.learning:
            self.back_up(step, self.choosing & (not self.pretraining))
            # Last, since whether an option agreed with a step must not depend on how it went.
            self.options.learn(step, self.running)

    def reward(self, step: Step) -> Floats:
        return step.reward

    def stops(self, step: Step) -> Flags:
        timed_out = self.age >= self.options.timeouts[self.running]
        return self.options.stops(step, self.running) | timed_out

    def back_up(self, step: Step, finished: Flags) -> None:
        began = self.began_in, self.running, self.earned, self.discount
        ended = self.next_state, self.next_available, self.stopped
        self.update(self.q, began, ended, finished, self._policy_errors)

    def notes(self) -> Data:
        """An option belongs with the state in which it was chosen."""
        if self._view is None:
            return {}
        notes = {} if self._lone else self.options.notes(self._view, self.running)
        if not self.pupil:
            return notes | {"state": self.began_in.item(0), "choice": self.running.item(0)}
        skill, option = self.options.leading(self.running)
        return notes | self.pupil.notes(self._view, option) if skill is self.pupil else notes

    def on_show(self) -> Exhibit | None:
        if not self.pupil:
            return self._policy()
        skill, option = self.options.leading(self.running)
        return self.pupil.on_show(int(option[0]) * (skill is self.pupil))

    def exhibits(self) -> list[Exhibit]:
        skills = [exhibit for skill in self.options.skills for exhibit in skill.exhibits()]
        return skills if self._lone else [self._policy(), *skills]

    def _policy(self) -> Exhibit:
        q, visits = (part[: self.abstraction.states] for part in self._q[:2])
        tried = np.where(visits > 0, q, -np.inf)
        names = tuple(self.options.names)
        return Exhibit("The policy over options", self.abstraction, tried, visits, names)

    def explained_parts(self) -> list[object]:
        return [self, *self.options.skills]

    def explain_act(self, view: View) -> Telling:
        action, (skill, option) = (yield)[0], self.options.leading(self.running)
        own = skill.choices(view, option, int(action)) if skill and not action.ndim else []
        if skill is not self.pupil:  # its table is not the one on show
            own = [replace(it, row=-1) for it in own]
        if self._lone:
            return own
        if not self.pupil:
            return [self._option_choice(), *own]
        why = "The skill is practising, so the policy over options has no say."
        if skill is not self.pupil:
            why = f"'{self.pupil.name}' could not start, so it was drawn from the others."
        return [*own, Choice(title="Option", action=self.options.names[self.running[0]], why=why)]

    def _option_choice(self) -> Choice:
        row, ago = self.began_in.item(0), counted(int(self.age[0]), "step")
        state = State(self._q.values, self.began_in[0], state_in_words(self.abstraction, row), row)
        said = {"title": "Option", "meaning": "Q(s, ·) of the options"}
        if self.choosing[0]:
            choice = state.choice(self.options.names, self.available[0], **said)
            self.memo["option"] = chosen(choice, self.running.item(0))
            return self.memo["option"]
        if "option" in self.memo:
            return replace(self.memo["option"], title=f"Option, as chosen {ago} ago")
        why = f"It was chosen {ago} ago, when nobody was following."
        return Choice(
            title="Option",
            state=state.words,
            row=row,
            action=self.options.names[self.running[0]],
            why=why,
        )

    def explain_observe(self, step: Step) -> Telling:
        yield
        if self.pretraining and self.options.leading(self.running)[0] is not self.pupil:
            remark = "While a skill practises, the policy over options does not learn."
            return [Update("No update of the policy over options", remark=remark)]
        if not self.learning or self.pupil or self.choosing[0]:
            return []
        earned = f"Its {counted(int(self.age[0]), 'step')} so far earned {figure(self.earned[0])}."
        return [
            Update("The policy over options", remark=f"It waits for the option to end. {earned}")
        ]

    def explain_update(
        self, q: Table, began: tuple, ended: tuple, copies: Flags, errors: Floats
    ) -> Telling:
        if self.pupil or not copies[0]:
            return []
        (rows, option, earned, discount), (_, available, stopped) = (
            [it[0] for it in part] for part in (began, ended)
        )
        entry, name = Entry("Q(s, o)", q, rows, option), self.options.names[option]
        yield
        future = "max Q(s′, ·)" if stopped or not available[option] else "Q(s′, o)"
        title, formula, steps = f"Intra-option learning of '{name}'", f"r + γ {future}", ""
        if began[2] is self.earned:
            title, formula = "The policy over options", f"R + γᵏ {future}"
            steps = (
                f"R is r₁ + γ r₂ + … over the k = {counted(int(self.age[0]), 'step')} of '{name}'."
            )
        target = entry.target(errors[0], earned, discount, formula)
        last = ending(self.new_episode[0] and not discount, self.new_episode[0], self.gamma)
        update = entry.update(title, target, steps, last, self.sharing)
        return [replace(update, minor=bool(option != self.running[0]))]

    @property
    def _lone(self) -> bool:
        """Whether there is only one option, so that its skill's table is all there is to show."""
        return len(self.options.names) == self.options.first_primitive == 1

    def _mirror(self) -> tuple[Ints | None, list[int]]:
        """Return the images of the states and the options, if their values are symmetric."""
        if not self.abstraction.declaration.mirror:
            return None, []
        images = self.options.images(self.spec.action_mirror)
        if images:
            return mirrored_states(self.abstraction, images), images
        if self.parameters.policy_over_options:
            raise BadInput("mirror is true, but some option has no mirror image; set it to false")
        return None, []  # the scene is symmetric, but these options are not
