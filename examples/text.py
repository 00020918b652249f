"""Classify texts from word weights, and see how many labels the choice of rows saves."""

from docstrings import load_docstrings
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skqbc import ActiveLearner, EPClassifier, simulate

texts, topics = load_docstrings()
learner = ActiveLearner(make_pipeline(TfidfVectorizer(), EPClassifier()), random_state=0)

# With no labels yet, the first batch is spread over the pool.
positions, batch = learner.query(texts, n_instances=5)
for position, text in zip(positions, batch, strict=True):
    print(f"{topics[position]:8} {text[:70]}")

print(simulate(texts, topics, learner, n_labels=60, batch_size=10, n_repeats=3, random_state=0))
