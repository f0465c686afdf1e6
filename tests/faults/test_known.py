"""Ways in which other brokers have been reported to fail, each with the tests that hold logd to the right result."""

from importlib import import_module

import pytest

KNOWN = {
    "power cut after a file is made or renamed": ["segments/test_power_cuts removing_any_one_sync_is_noticed"],
    "death in recovery or at shutdown": [
        "segments/test_power_cuts a_power_cut_at_any_step_loses_nothing_that_was_acknowledged_or_seen",
        "broker/test_power_cuts settings_are_the_old_or_the_new_and_every_record_is_there",
    ],
    "a sync that fails once": ["broker/test_syncs after_a_failed_sync_nothing_is_acknowledged_until_recovery"],
    "power cut in a change of settings": [
        "broker/test_power_cuts settings_are_the_old_or_the_new_and_every_record_is_there"
    ],
    "flipped bit in a segment": [
        "segments/test_damage any_flipped_bit_in_a_segment_loses_only_its_batch_and_is_reported"
    ],
    "flipped bit in the state": ["segments/test_damage one_damaged_snapshot_loses_nothing_and_is_replaced"],
    "full disk": [
        "broker/test_full_disk a_full_disk_refuses_appends_and_resumes_by_itself",
        "broker/test_full_disk reading_and_committing_go_on_while_the_disk_is_full",
        "broker/test_full_disk retention_frees_a_full_disk",
        "broker/test_full_disk deleting_a_topic_frees_a_full_disk",
    ],
    "too few descriptors": ["segments/test_store more_segments_than_descriptors_work"],
    "idle topic": ["broker/test_retention an_idle_topic_empties_on_time_and_its_offsets_are_never_given_out_again"],
    "ages after a restart or a copy": [
        "broker/test_retention a_restart_changes_no_age_and_brings_nothing_back",
        "broker/test_retention a_copy_of_the_data_folder_has_the_same_ages",
    ],
    "changed retention": [
        "broker/test_retention a_shorter_age_applies_to_what_is_already_stored",
        "broker/test_retention a_longer_age_applies_to_what_is_already_stored",
        "broker/test_retention a_new_size_limit_applies_inside_a_segment_that_is_already_stored",
    ],
    "segment deleted under a reader": [
        "broker/test_retention a_reader_whose_segments_are_deleted_under_it_is_told_exactly_what_it_missed"
    ],
    "sweeper fails on a partition": [
        "broker/test_retention the_sweeper_goes_on_with_the_other_partitions_when_it_cannot_read_one",
        "health/test_findings a_partition_that_the_sweeper_cannot_read",
    ],
    "retry of a deleted batch": [
        "state/test_ids a_retry_is_recognised_after_retention_took_its_batch_and_the_broker_crashed"
    ],
    "gap at the end": [
        "broker/test_compaction readers_move_past_a_gap_at_the_end_and_a_partition_of_nothing_but_gaps",
        "kafka/clients/test_gaps a_consumer_gets_every_record_that_is_left",
    ],
    "tombstone and a slow reader": [
        "broker/test_compaction a_tombstone_waits_for_a_group_that_saw_its_keys_value",
        "broker/test_compaction a_tombstone_stays_for_a_day_and_does_go",
    ],
    "commit past the end": [
        "state/test_commits a_commit_beyond_the_end_is_refused",
        "kafka/test_groups a_commit_past_the_end_is_refused",
    ],
    "late commit": [
        "state/test_commits a_commit_after_the_partition_moved_is_refused_even_once_it_has_moved_back",
        "state/test_commits a_commit_from_before_a_replay_or_a_seek_is_refused",
        "kafka/test_groups a_replay_rewinds_running_members_and_no_late_commit_undoes_it",
    ],
    "group idle for months": ["state/test_groups a_group_that_was_idle_for_months_resumes_where_it_was"],
    "deleted group and a restart": ["state/test_groups a_deleted_group_stays_deleted_and_its_name_starts_afresh"],
    "slow handler": ["broker/test_sessions a_member_keeps_its_partitions_while_its_handler_takes_minutes"],
    "death with fetched records": ["client/test_processes a_program_that_dies_gets_again_what_it_had_not_processed"],
    "record larger than a fetch": ["native/test_conversation a_record_larger_than_the_fetch_size_is_delivered"],
    "waiting on a deleted topic": [
        "state/test_topics a_reader_waiting_on_a_topic_that_is_deleted_is_told_at_once",
        "kafka/test_records a_waiting_fetch_hears_at_once_that_its_topic_is_deleted",
    ],
    "jobs taken ahead": [
        "jobs/test_workers jobs_taken_ahead_of_a_slow_one_go_to_another_worker_on_their_first_attempt"
    ],
    "jobs done out of order": ["jobs/test_queue jobs_that_finished_out_of_order_do_not_run_again_after_a_restart"],
    "retention reaches a job": [
        "jobs/test_queue retention_and_compaction_keep_unfinished_jobs",
        "health/test_findings jobs_that_hold_space_past_retention_are_named",
    ],
    "crash as a job dies": ["broker/test_power_cuts a_dying_job_is_either_a_job_or_a_dead_letter"],
    "huge claims, deep nesting and bombs": [
        "native/test_bad_input an_unreadable_frame_ends_the_connection_and_what_follows_it_does_not_run",
        "native/test_bad_input a_small_append_that_inflates_past_the_limit_is_refused",
        "segments/test_batch a_small_batch_that_inflates_to_a_gigabyte_is_refused_in_bounded_memory",
        "kafka/test_bad_input a_malformed_request_closes_its_connection_and_no_other",
    ],
    "HTTP on a broker's port": [
        "native/test_bad_input requests_in_the_body_of_an_http_request_do_not_run",
        "kafka/test_bad_input a_malformed_request_closes_its_connection_and_no_other",
    ],
    "escapes and HTML in a record": [
        "cli/test_terminal a_records_escape_sequences_are_shown_as_text",
        "dashboard/test_frame records_and_errors_stay_text",
    ],
}


@pytest.mark.parametrize("failure", KNOWN)
def test_it_still_has_its_tests(failure):
    for file, name in map(str.split, KNOWN[failure]):
        test = getattr(import_module(f"tests.{file.replace('/', '.')}"), f"test_{name}")
        assert not {mark.name for mark in getattr(test, "pytestmark", ())} & {"skip", "skipif", "xfail"}
