"""One more skill for `options`: robosim train four-rooms -c examples/own_skill.py"""

from robosim_controllers.options import Options

from robosim.learning.skills.skill import Settings, Skill


class RunEast(Skill):
    """It is paid for each column gained, and stops at the first step that gains none."""

    def reward(self, step, option):
        column = self.fields.column("column")
        return step.after.observation[:, column] - step.before.observation[:, column]

    def stops(self, step, option):
        return self.reward(step, option) <= 0


class Runner(Options):
    """It keeps the skills of the scene's [train.options], and adds its own."""

    own_skills = {"run east": (RunEast, Settings())}
