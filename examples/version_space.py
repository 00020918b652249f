"""Watch a two-dimensional version space shrink as a committee chooses its labels.

With two features and no intercept, a classifier is an angle and the version space is a wedge.
"""

import numpy as np
from matplotlib.figure import Figure

from skqbc import ActiveLearner, GibbsCommitteeClassifier

rng = np.random.default_rng(0)
X = rng.standard_normal((2000, 2))
y = X @ [np.cos(1.0), np.sin(1.0)] > 0

committee = GibbsCommitteeClassifier(n_members=100, noise=0, fit_intercept=False)
learner = ActiveLearner(committee, classes=[False, True], random_state=0)
labelled = []

figure = Figure(figsize=(10, 3.6), layout="constrained")
for axes in figure.subplots(2, 4, sharex=True, sharey=True).flat:
    positions, rows = learner.query(X, exclude=labelled)
    learner.teach(rows, y[positions])
    labelled.extend(positions)

    members = learner.estimator.members_
    width = np.degrees(np.ptp(np.angle((members @ [1, 1j]) * np.exp(-1j))))
    print(f"{len(labelled)} labels: the members span {width:.1f} degrees")
    for w in members:
        axes.axline((0, 0), (-w[1], w[0]), color="grey", alpha=0.15, linewidth=0.7)
    axes.scatter(*X[labelled].T, c=np.where(y[labelled], "C0", "C1"), zorder=3)
    axes.set(title=f"Labels: {len(labelled)}, span: {width:.0f}°", xlim=(-3, 3), ylim=(-2, 2))
    axes.set(xticks=[], yticks=[])
figure.savefig("version_space.png", dpi=90)
