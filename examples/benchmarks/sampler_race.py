"""Race skqbc's sampler against hopsy's on the same cones, then one thread against two.

    OMP_NUM_THREADS=1 python examples/benchmarks/sampler_race.py
    OMP_NUM_THREADS=1 python examples/benchmarks/sampler_race.py --only threads

The score is the smallest bulk effective sample size (ESS) over the coordinates of the unit
direction, per CPU second. skqbc pays for its set-up. hopsy is given its starting point, its
rounding and its step size for free. Needs the `benchmarks` extra.
"""

import argparse
from functools import partial
from multiprocessing import Pool
from time import perf_counter, process_time

import numpy as np
from sklearn.datasets import load_breast_cancer

from skqbc.samplers import sample_version_space

CONES = ("rand25", "rand100", "thin25", "cancer30")
# The proposal, and whether hopsy first rounds the cone.
PEERS = {
    "billiard": ("BilliardWalk", False),
    "billiard-rounded": ("BilliardWalk", True),
    "billiard-mala": ("BilliardMALA", False),
    "gibbs": ("TruncatedGaussian", False),
    "coordinate": ("GaussianCoordinateHitAndRun", False),
    "coordinate-rounded": ("GaussianCoordinateHitAndRun", True),
    "hit-and-run": ("GaussianHitAndRun", False),
    "hit-and-run-rounded": ("GaussianHitAndRun", True),
}
NUMBERS_KEPT = 2_000_000


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def teacher_cone(dimension, n_rows, last_margin=1.0):
    """Gaussian rows. Margins fall geometrically to `last_margin`, as under query by committee."""
    rng = np.random.default_rng(0)
    teacher, x = unit(rng.standard_normal(dimension)), rng.standard_normal((n_rows, dimension))
    margins = x @ teacher
    x += np.outer(margins * (np.geomspace(1.0, last_margin, n_rows) - 1.0), teacher)
    return unit(x * np.sign(margins)[:, None])


def make_cone(name):
    if name == "cancer30":
        rng, x = np.random.default_rng(0), load_breast_cancer().data
        x = ((x - x.mean(axis=0)) / x.std(axis=0))[rng.permutation(len(x))[:100]]
        return unit(x * np.sign(x @ rng.standard_normal(30))[:, None])
    shapes = {"rand25": (25, 100), "rand100": (100, 400), "thin25": (25, 250, 1e-3)}
    return teacher_cone(*shapes[name])


def smallest_ess(draws):
    import arviz

    return min(float(arviz.ess(column)) for column in unit(draws).T)


def race_skqbc(cone, seed):
    start = process_time()
    draws = sample_version_space(cone, NUMBERS_KEPT // cone.shape[1], random_state=seed)
    seconds = process_time() - start
    return smallest_ess(draws) / seconds


def race_hopsy(peer, cone, reference, seconds):
    """Return the ESS and the CPU seconds it took. `reference` holds good draws."""
    import hopsy

    (proposal, rounded), (n_rows, dimension) = PEERS[peer], cone.shape
    centre = np.sqrt(dimension) * unit(reference.mean(axis=0))
    prior = hopsy.Gaussian(np.zeros(dimension), np.eye(dimension))
    problem = hopsy.Problem(-cone, np.zeros(n_rows), prior, centre)
    if rounded:  # rounding needs a bounded body, so add a box far out in the tails
        half = min(np.sqrt(dimension) + 6.0, 8.0 + np.abs(centre).max())
        problem = hopsy.add_box_constraints(problem, -half, half, simplify=False)
        problem = hopsy.round(problem, simplify=False)
    chain = hopsy.MarkovChain(problem, getattr(hopsy, proposal + "Proposal"))
    rng = hopsy.RandomNumberGenerator(0)

    def draw(n_draws, thinning):
        return hopsy.sample(chain, rng, n_draws, thinning=thinning)[1][0]

    if hasattr(chain.proposal, "stepsize"):
        set_step = partial(setattr, chain.proposal, "stepsize")
        tune(draw, set_step, (cone @ centre).min() / 4, seconds / 20)
    draws, spent = run_for(draw, seconds, NUMBERS_KEPT // 2 // dimension)
    # A chain that never moves would be given a perfect ESS.
    stuck = (unit(draws).std(axis=0) < 0.1 * reference.std(axis=0)).any()
    return 0.0 if stuck else smallest_ess(draws), spent


def run_for(draw, seconds, n_kept):
    """Burn in while measuring the speed, then run for about `seconds`."""
    n_steps, spent = 1, 0.0
    while spent < seconds / 20:
        n_steps, start = 2 * n_steps, process_time()
        draw(min(n_steps, 64), max(1, n_steps // 64))
        spent = process_time() - start
    total = max(8, int(n_steps * seconds / spent))
    thinning, start = max(1, total // n_kept), process_time()
    return draw(total // thinning, thinning), process_time() - start


def tune(draw, set_step, step, seconds):
    """Double the step while the squared jump per second keeps growing, and keep the best."""
    best_jump, best_step = 0.0, step
    while step < min(8 * best_step, 1e3):
        set_step(step)
        draws, spent = run_for(draw, seconds, n_kept=1000)
        jump = np.sum(np.diff(unit(draws), axis=0) ** 2) / spent
        if jump > best_jump:
            best_jump, best_step = jump, step
        step *= 2
    set_step(best_step)


def race(name, peers, seconds):
    cone = make_cone(name)
    reference = sample_version_space(cone, 2000, random_state=0)
    # skqbc runs between the peers, so that both meet the same changes in the machine's speed.
    ours, theirs = [race_skqbc(cone, seed=0)], {}
    for seed, peer in enumerate(peers, start=1):
        ess, spent = race_hopsy(peer, cone, reference, seconds * cone.shape[1] / 25)
        theirs[peer] = ess / spent
        rough = "  (rough: ESS under 100)" if ess < 100 else ""
        print(f"{name:9} hopsy {peer:20} {theirs[peer]:9,.1f} ESS/s{rough}", flush=True)
        ours.append(race_skqbc(cone, seed))
    rate, best = np.median(ours), max(theirs, key=theirs.get)
    print(f"{name:9} {'skqbc':26} {rate:9,.0f} ESS/s  {rate / theirs[best]:,.0f} times {best}")


def sample(cone, n_draws, n_jobs=1):
    sample_version_space(cone, n_draws, n_jobs=n_jobs, random_state=0)


def compare_threads(name):
    """Time by the clock. Two processes that share nothing show what the machine allows."""
    cone = make_cone(name)
    n_draws = 4 * NUMBERS_KEPT // cone.shape[1]

    def seconds(work, *arguments):
        start = perf_counter()
        work(*arguments)
        return perf_counter() - start

    with Pool(2) as processes:
        halves = partial(processes.starmap, sample, [(cone, n_draws // 2)] * 2, chunksize=1)
        halves()
        whole = partial(sample, cone, n_draws)
        times = [(seconds(whole, 1), seconds(whole, 2), seconds(halves)) for _ in range(15)]
    one, *others = np.transpose(times)
    for kind, two in zip(("threads", "processes"), others, strict=True):
        # A shared machine changes speed within seconds, so each round is compared on its own.
        print(
            f"{name:9} two {kind:9} {np.median(one / two):.2f} times as fast as one thread "
            f"(best run against best run: {one.min() / two.min():.2f})",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["race", "threads"])
    parser.add_argument("--cones", nargs="+", default=CONES, choices=CONES)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--seconds", type=float, default=3.0, help="per peer, per 25 dimensions")
    args = parser.parse_args()
    for name in args.cones if args.only != "threads" else ():
        race(name, args.peers, args.seconds)
    for name in args.cones if args.only != "race" else ():
        compare_threads(name)
