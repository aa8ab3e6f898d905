"""The guard's ranges, as a pure function. Nothing here opens a socket."""

from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra.guard import is_allowed, literal_address

NOT_PUBLIC = """
    0.0.0.0 10.0.0.1 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254
    172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255
    :: ::1 ::10.0.0.1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001::1 2001:db8::1 2002:7f00:1::
    ::ffff:127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1
"""
PUBLIC = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2600::1"


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_allowed(ip_address(address))


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_beside_those_ranges_is_allowed(address):
    assert is_allowed(ip_address(address))


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_the_same_inside_an_ipv6_one(address):
    for prefix in ("::ffff:", "64:ff9b::"):
        assert is_allowed(IPv6Address(f"{prefix}{address}")) == is_allowed(address)


@given(st.ip_addresses(v=4))
def test_nothing_that_python_calls_private_is_allowed(address):
    assert not (address.is_private and is_allowed(address))


def test_an_exemption_opens_its_own_network_and_no_other():
    exempt = [ip_network("10.1.0.0/16"), ip_network("fd00::/64")]
    asked = ("10.1.2.3", "::ffff:10.1.2.3", "fd00::5", "10.2.0.0", "fd00:1::5", "127.0.0.1")
    assert [is_allowed(ip_address(each), exempt) for each in asked] == [True, True, True, False, False, False]


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1"])
def test_every_spelling_of_an_address_is_read_as_that_address(host):
    assert literal_address(host) == ip_address("127.0.0.1")


@pytest.mark.parametrize("host", ["", "example.com", "127.0.0.1.example.com", "图.example", "a\0b"])
def test_a_name_is_not_an_address(host):
    assert literal_address(host) is None
