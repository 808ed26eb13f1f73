"""Logs a run as it learns. It needs `pip install tensorboard`; then `tensorboard --logdir logs`."""

from tensorboard.summary import Writer

import robosim

writer = Writer("logs/cliff")


def log(steps, episodes):
    writer.add_scalar("return", episodes["return"].mean(), steps)
    writer.add_scalar("length", episodes["length"].mean(), steps)


run = robosim.train("cliff", "sarsa", steps=20_000, copies=16, on_progress=log)
writer.close()
