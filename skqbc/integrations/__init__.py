"""skqbc inside other packages: ``modal`` for modAL, and ``skactiveml`` for scikit-activeml."""
