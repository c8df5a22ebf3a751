"""From a push-broom camera's lines to single objects. The line and `sortline extract` share it."""
