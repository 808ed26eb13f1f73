"""Tunes Sarsa's step size, and stops poor trials early. It needs `pip install optuna`."""

import optuna

import robosim


def objective(trial):
    def prune_if_poor(steps, episodes):
        trial.report(episodes["return"].mean(), steps)
        if trial.should_prune():
            raise optuna.TrialPruned

    settings = {"alpha": trial.suggest_float("alpha", 0.001, 1, log=True)}
    run = robosim.train(
        "cliff", "sarsa", steps=20_000, copies=30, settings=settings, on_progress=prune_if_poor
    )
    return run.evaluate(episodes=10).mean_return


study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=0),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=5000),
)
study.optimize(objective, n_trials=8)
print(study.best_params)
