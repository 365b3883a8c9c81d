import pytest

from srlab.bench.config import BenchConfig
from srlab.bench.records import Records
from srlab.config import build_config, load_config, shipped_configs, to_plain
from srlab.nrsr.config import Settings
from srlab.nrsr.train import Config

FIT_CONFIGS = {
    "NRSR": "nrsr_nguyen",
    "As published": "nrsr/paper",
    "No gate": "nrsr/no_gate",
    "No path entropy": "nrsr/no_path_entropy",
    "No PPO": "nrsr/no_ppo",
    "Neither": "nrsr/neither",
    "HESL": "nrsr/hesl",
    "DSR": "nrsr/dsr",
    "Table 8": "nrsr/table8",
}


@pytest.mark.parametrize("name", ["nguyen", "no_gate", "ablations", "table8", "exploration"])
def test_a_variant_is_the_same_for_bench_and_for_fit(name):
    for label, method in load_config(BenchConfig, f"bench/nrsr_{name}").methods.items():
        in_bench = to_plain(build_config(Settings, method.options))
        in_fit = to_plain(load_config(Config, FIT_CONFIGS[label]))
        assert in_bench == {section: in_fit[section] for section in in_bench}, label


@pytest.mark.parametrize("name", [name for name in shipped_configs() if name.startswith("nrsr")])
def test_every_fit_config_takes_a_few_steps(srlab_cli, tmp_path, read_metrics, name):
    brief = ["gate.epochs=1", "gate.steps_per_epoch=2", "search.batch_size=20", "trainer.max_steps=2"]
    assert srlab_cli("fit", "--config", name, f"run_dir={tmp_path}", *brief).code == 0
    assert read_metrics(tmp_path, "reward_best")[-1]["formulas"] == 40


def test_the_sweep_of_path_weights_runs(srlab_cli, tmp_path):
    brief = ["seeds=1", "max_evaluations=100", f"records={tmp_path / 'records.jsonl'}", f"out_dir={tmp_path}"]
    assert srlab_cli("bench", "--config", "bench/nrsr_path_entropy", *brief).code == 0
    outcomes = Records(tmp_path / "records.jsonl").read().values()
    assert [outcome.evaluations for outcome in outcomes] == [100] * 7
