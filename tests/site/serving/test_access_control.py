from geoab_tasks.site.serving.access_control import RateLimiter


def test_rate_limit_is_per_address_and_resets_every_minute():
    now = 0
    limiter = RateLimiter(2, clock=lambda: now)
    assert [limiter.try_acquire("192.0.2.1") for _ in range(3)] == [True, True, False]
    assert limiter.try_acquire("192.0.2.2")
    now = 60
    assert limiter.try_acquire("192.0.2.1")


def test_ipv6_prefix_is_one_client_but_ipv4_mapped_addresses_are_separate():
    limiter = RateLimiter(1)
    assert limiter.try_acquire("2001:db8::1")
    assert not limiter.try_acquire("2001:db8::2")
    assert limiter.try_acquire("2001:db8:0:1::1")
    assert limiter.try_acquire("::ffff:192.0.2.1")
    assert limiter.try_acquire("::ffff:192.0.2.2")
    assert limiter.try_acquire("not: an address")
