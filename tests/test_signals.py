import asyncio

from pydispatch import dispatcher
from twisted.internet.defer import succeed

from nephila.signals import SignalManager
from tests.crawling import on_reactor

SIGNAL = object()


def test_a_handler_is_given_what_it_declares_and_is_connected_once():
    manager = SignalManager("me")

    def some(b):
        return b

    for handler in (some, some, lambda **everything: everything):
        manager.connect(handler, SIGNAL)
    results = [result for _, result in manager.send_catch_log(SIGNAL, a=1, b=2)]
    assert results == [2, {"a": 1, "b": 2, "signal": SIGNAL, "sender": "me"}]
    manager.disconnect(some, SIGNAL)
    assert len(manager.handlers(SIGNAL)) == 1


def test_a_failing_handler_is_logged_and_stops_no_other(caplog):
    manager = SignalManager()
    manager.connect(lambda: 1 / 0, SIGNAL)
    manager.connect(lambda: "fine", SIGNAL)
    (_, failure), (_, fine) = manager.send_catch_log(SIGNAL)
    assert failure.check(ZeroDivisionError) and fine == "fine"
    manager.send_catch_log(SIGNAL, dont_log=ZeroDivisionError)
    assert len(caplog.records) == 1


def test_coroutines_and_deferreds_are_waited_for():
    manager = SignalManager()
    manager.connect(lambda: asyncio.sleep(0.01, "slept"), SIGNAL)
    manager.connect(lambda: succeed("fired"), SIGNAL)
    results = on_reactor(manager.send_catch_log_async(SIGNAL))
    assert [result for _, result in results] == ["slept", "fired"]


def test_handlers_connected_through_pydispatcher_are_called():
    def handler(value):
        return value

    mine, other = SignalManager("mine"), SignalManager("other")
    dispatcher.connect(handler, SIGNAL, sender=mine.sender)
    assert mine.has_handlers(SIGNAL) and not other.has_handlers(SIGNAL)
    assert mine.send_catch_log(SIGNAL, value=1, unwanted=2) == [(handler, 1)]
    dispatcher.disconnect(handler, SIGNAL, sender=mine.sender)
    assert mine.send_catch_log(SIGNAL, value=1) == []
