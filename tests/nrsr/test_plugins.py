"""The contracts of rewards and sampling priors. Whatever is registered is tested, and so is the example plugin."""

import numpy as np
import pytest

from srlab.expr.operators import EXP
from srlab.expr.text import parse
from srlab.nrsr.module import METRICS
from srlab.nrsr.rewards import Fits, checked_reward
from srlab.registry import REWARDS, SAMPLING_PRIORS, load_plugins

SMALL = ["data.problem=Nguyen-12", "data.rows=40", "data.irrelevant=0", "search={budget: 400, batch_size: 200}"]
FAULTY = """
import numpy as np, srlab
srlab.register_reward("one")(lambda: lambda fits: 1.0)
srlab.register_reward("debt")(lambda: lambda fits: -fits.nrmse)
srlab.register_reward("typo")(lambda: lambda fits: fits.error)
srlab.register_sampling_prior("aunt")(lambda: lambda tokens, config, aunt: 0 * tokens.arities)
srlab.register_sampling_prior("short")(lambda: lambda tokens, config: np.zeros(2))
srlab.register_sampling_prior("nan")(lambda: lambda tokens, config: np.nan * tokens.arities)
srlab.register_sampling_prior("function")(lambda tokens, config: 0 * tokens.arities)
srlab.register_reward("steep")(lambda: lambda fits: 1e6 - fits.nrmse**2)
"""


@pytest.fixture(autouse=True)
def example(request, forget_plugins):
    load_plugins([str(request.config.rootpath / "examples" / "my_search.py")])


@pytest.fixture
def fit(srlab_cli, tmp_path):
    return lambda name, *args: srlab_cli("fit", "--config", "nrsr_nguyen", f"run_dir={tmp_path / name}", *SMALL, *args)


@pytest.mark.parametrize("name", [*REWARDS.names(), "short_and_robust"])
def test_a_reward_ranks_better_fits_higher_each_on_its_own(name):
    X = np.linspace(1, 2, 9)[:, None]
    y, formulas = X[:, 0] ** 2, [parse(f"{factor}*x*x", ["x"]) for factor in (1.0, 1.1, 1e30)]
    errors = np.array([np.sqrt(np.mean((formula(X) - y) ** 2)) / y.std() for formula in formulas])
    fits, reward = Fits(errors, np.full(3, 5), X, y, formulas.__getitem__), checked_reward({"name": name})
    exact, near, far = reward(fits)
    assert exact > near > far >= 0
    assert reward(fits._replace(nrmse=errors[:1], lengths=fits.lengths[:1])) == [exact]


@pytest.mark.parametrize("name", [*SAMPLING_PRIORS.names(), "no_towers"])
def test_a_prior_changes_the_draws_and_every_formula_still_ends(make_sampler, name):
    def draw(priors):
        sampler, runner = make_sampler(priors=priors, max_length=12)
        samples = sampler.sample(runner, 300, np.random.default_rng(0))
        return [sampler.vocabulary.codes[samples.tokens[:n, i]].tolist() for i, n in enumerate(samples.lengths)]

    drawn = draw([name])
    assert drawn != draw([]) and drawn == draw([{"name": name}, name])
    assert max(map(len, drawn)) <= 12
    assert any((EXP, EXP) in zip(codes, codes[1:]) for codes in drawn) == (name != "no_towers")  # noqa: RUF007


def test_the_examples_steer_a_run(fit, tmp_path, read_metrics):
    mine = "reward={name: short_and_robust, discount: 0.5}", "formulas.priors=[soft_length, no_towers]"
    assert fit("run", *mine, "keep_checkpoints=1", "callbacks=[LearningRateMonitor]").code == 0
    (row,) = read_metrics(tmp_path / "run", "reward_best")
    assert {name for name in row if not name.startswith("lr-")} == {"step", "data_wait_share", *METRICS}
    assert 0 < row["reward_quantile"] <= 0.5**4 < row["reward_best"]  # The least length is 4.
    assert [path.name for path in (tmp_path / "run" / "checkpoints").iterdir()] == ["step-2.ckpt"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("reward.name=one", "one number a formula"),
        ("reward.name=debt", "at least 0"),
        ("reward.name=typo", 'faulty.py", line 5'),
        ("reward.name=steep", "at an NRMSE of"),
        ("callbacks=[{name: EarlyStopping, monitor: nope}]", "unknown metric to monitor 'nope'"),
        ("formulas.priors=[function]", "must be a class"),
        ("formulas.priors=[aunt]", "unknown feature of a slot 'aunt'"),
        ("formulas.priors=[short]", "on its last axis"),
        ("formulas.priors=[nan]", "a number or minus infinity"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(fit, tmp_path, setting, cause):
    (tmp_path / "faulty.py").write_text(FAULTY)
    refused = fit("run", f"plugins=[{tmp_path / 'faulty.py'}]", setting)
    assert refused.code == 2 and cause in refused.err and not (tmp_path / "run").exists()
