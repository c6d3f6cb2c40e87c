"""What we rely on in kafka-python beyond its public API."""

from kafka import errors
from kafka.protocol.broker_version_data import BrokerVersionData
from kafka.protocol.consumer import FetchRequest, FetchResponse
from kafka.protocol.metadata import MetadataResponse


def test_a_decoded_reply_owns_its_bytes_so_the_buffer_can_be_reused():
    topic = FetchResponse.FetchableTopicResponse
    sent = FetchResponse(responses=[topic(topic="t", partitions=[topic.PartitionData(records=b"records")])])
    buffer = bytearray(sent.encode(version=12))
    reply = FetchResponse.decode(memoryview(buffer), version=12)
    buffer[:] = bytes(len(buffer))
    assert reply.responses[0].partitions[0].records == b"records"


def test_fields_that_a_version_lacks_read_as_unknown():
    assert MetadataResponse.MetadataResponseTopic().topic_id is None
    assert MetadataResponse.MetadataResponseTopic.MetadataResponsePartition().leader_epoch == -1
    assert MetadataResponse().error_code == 0
    answer = FetchResponse.FetchableTopicResponse.PartitionData()
    assert (answer.log_start_offset, answer.preferred_read_replica) == (-1, -1)


def test_negotiation_honours_a_requests_own_cap():
    broker = BrokerVersionData(api_versions={FetchRequest.API_KEY: (4, 99)})
    assert broker.api_version(FetchRequest(max_version=12)) == 12
    assert broker.api_version(FetchRequest()) >= 13


def test_which_errors_are_retriable():
    assert all(errors.for_code(code).retriable for code in (3, 5, 6, 7, 14, 15, 16, 74, 75, 78, 88, 100))
    assert not any(errors.for_code(code).retriable for code in (1, 25, 29, 30, 35))
