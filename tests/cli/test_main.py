import re


def test_list_shows_components_options_configs_and_suites(srlab_cli, request, forget_plugins):
    listed = srlab_cli("list", "--plugin", request.config.rootpath / "examples" / "my_encoder.py")
    assert listed.code == 0
    for name in ("set_transformer", "gru", "lstm", "symformer", "gaussian", "paper/dncl_bivariate", "Nguyen"):
        assert re.search(rf"^  {name}\b", listed.out, re.MULTILINE)
    assert re.search(r"^  mine +depth=2 slots=8$", listed.out, re.MULTILINE)


def test_overrides_may_stand_on_both_sides_of_a_flag_and_the_last_wins(srlab_cli):
    refused = srlab_cli(
        "fit", "method=first", "--config", "dncl_univariate", "method=second", "--resume", "method=third"
    )
    assert (refused.code, refused.out) == (2, "")
    assert refused.err.startswith("srlab: error: unknown method 'third'")


def test_unknown_arguments_are_refused(srlab_cli):
    for arguments in [(), ("list", "extra"), ("fit", "--config", "dncl_univariate", "--seed=1")]:
        assert srlab_cli(*arguments).code == 2
