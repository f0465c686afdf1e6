"""The requests that name a group, and its members, each on a connection of its own."""

import struct


def subscription(topic, user_data=b""):
    return struct.pack(">hih", 0, 1, len(topic)) + topic.encode() + struct.pack(">i", len(user_data)) + user_data


def assignment(topic, partition):
    return struct.pack(">hih", 0, 1, len(topic)) + topic.encode() + struct.pack(">iii", 1, partition, 0)


class Group:
    def __init__(self, script, topic, name=None, protocol_type="consumer"):
        self.script = script
        self.topic = topic
        self.protocol_type = protocol_type
        self.protocol = "range"  # the last that the broker chose
        self.name = script.name("group") if name is None else name

    def describe(self, case, **fields):
        self.script.ask("DescribeGroups", case, groups=[self.name], **fields)

    def delete(self, case):
        self.script.ask("DeleteGroups", case, groups_names=[self.name])

    def commit(self, case, offset=1, *, topic=None, index=0, metadata="", epoch=-1, **fields):
        partition = {"partition_index": index, "committed_offset": offset}
        partition |= {"committed_metadata": metadata, "committed_leader_epoch": epoch}
        topics = [{"name": topic or self.topic, "partitions": [partition]}]
        self.script.ask("OffsetCommit", case, group_id=self.name, topics=topics, **fields)

    def offsets(self, case, *, topic=None, indexes=(0, 1), **fields):
        topics = [{"name": topic or self.topic, "partition_indexes": list(indexes)}]
        self.script.ask("OffsetFetch", case, group_id=self.name, **{"topics": topics} | fields)

    def delete_offset(self, case, *, topic=None, index=0):
        topics = [{"name": topic or self.topic, "partitions": [{"partition_index": index}]}]
        self.script.ask("OffsetDelete", case, group_id=self.name, topics=topics)

    def wait(self, state, members):
        def reached(reply):
            return (reply["groups"][0]["group_state"], len(reply["groups"][0]["members"])) == (state, members)

        self.script.wait("DescribeGroups", reached, groups=[self.name])


class Member:
    """`join` and `sync` may block, so they return a function that waits for the reply."""

    def __init__(self, group, *, id="", generation=-1, instance=None, protocols=("range",)):
        self.group, self.script = group, group.script
        self.id, self.generation, self.instance, self.protocols = id, generation, instance, protocols
        self.user_data = b""
        self.connection = self.script.connect()

    def but(self, **changes):
        """An impostor, on another connection."""
        same = {"id": self.id, "generation": self.generation, "instance": self.instance, "protocols": self.protocols}
        return Member(self.group, **same | changes)

    def _send(self, api, case, static_since, fields):
        defaults = {"on": self.connection, "group_id": self.group.name, "member_id": self.id}
        defaults["since"] = static_since if self.instance else 0
        return self.script.send(api, case, **defaults | fields)

    def join(self, case, **fields):
        metadata = subscription(self.group.topic, self.user_data)
        defaults = {
            "group_instance_id": self.instance,
            "session_timeout_ms": 60_000,
            "rebalance_timeout_ms": 60_000,
            "protocol_type": self.group.protocol_type,
            "protocols": [{"name": name, "metadata": metadata} for name in self.protocols],
        }
        receive = self._send("JoinGroup", case, 5, defaults | fields)

        def finish():
            reply = receive()
            self.id = reply.get("member_id") or self.id
            if reply.get("error_code") == 0:
                self.generation, self.group.protocol = reply["generation_id"], reply["protocol_name"]

        return finish

    def enter(self, case, **fields):
        """Join for the first time. From version 4, a member without an instance id must first ask for its id."""
        if self.instance:
            return self.join(case, **fields)
        if self.script.random.random() < 0.3:
            return self.join(case, **{"before": 4} | fields)
        self.join("asking for an id", **fields | {"since": 4})()
        return self.join(case, **fields)

    def sync(self, case, *assigned, **fields):
        assignments = [
            {"member_id": member.id, "assignment": assignment(self.group.topic, index)}
            for index, member in enumerate(assigned)
        ]
        defaults = {"generation_id": self.generation, "group_instance_id": self.instance, "assignments": assignments}
        defaults |= {"protocol_type": self.group.protocol_type, "protocol_name": self.group.protocol}
        return self._send("SyncGroup", case, 3, defaults | fields)

    def heartbeat(self, case):
        self._send("Heartbeat", case, 3, {"generation_id": self.generation, "group_instance_id": self.instance})()

    def leave(self, case, **fields):
        members = [{"member_id": self.id, "group_instance_id": self.instance}]
        self._send("LeaveGroup", case, 3, {"members": members} | fields)()

    def commit(self, case):
        who = {"member_id": self.id, "generation_id_or_member_epoch": self.generation}
        self.group.commit(case, 0, group_instance_id=self.instance, since=7 if self.instance else 0, **who)

    def lead(self, **fields):
        """Make a stable group of one."""
        self.enter("first member", **fields)()
        self.sync("first member", self)()
        return self
