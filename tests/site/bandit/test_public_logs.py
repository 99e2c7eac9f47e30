from geoab_tasks.simulation.log_replay import read_visit_log, replay_log, score_held_out_half


def test_policy_beats_uniform_allocation_on_held_out_hillstrom_rows(shared_data):
    score = score_held_out_half(read_visit_log(shared_data, "hillstrom"))
    assert score.policy_rate - 4 * score.standard_error > score.uniform_rate


def test_no_winner_is_declared_at_any_look_on_open_bandit(shared_data):
    for optimizer in replay_log(read_visit_log(shared_data, "open_bandit"), batch_size=10_000):
        findings = optimizer.findings()
        assert not findings.pages_differ
        assert not findings.clusters["is_winner"].any()
    assert findings.clusters["conversions"].sum() == 130
