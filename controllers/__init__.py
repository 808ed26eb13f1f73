"""The bundled controllers, with a file or a folder for each algorithm.

Start at q_learning.py. Sarsa(λ) is in td_lambda.py.
"""
