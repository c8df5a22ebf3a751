from sortline.service.stages.backlog import REPLY_BYTES, Backlog


def test_the_oldest_outcomes_make_room_and_the_rest_come_back_in_order():
    backlog, taken = Backlog(held_bytes=4 * REPLY_BYTES), []
    for seq in range(500):
        backlog.add(b"%d" % seq, bytes(10_000), b"")
    while (reply := backlog.since(taken[-1] + 1 if taken else 0))["messages"]:
        assert len(reply["messages"]) < 30
        taken += [int(header) for header, _, _ in reply["messages"]]
    assert taken == list(range(500 - 4 * REPLY_BYTES // 10_253, 500)) and reply["next_seq"] == 500
