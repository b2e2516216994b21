import pytest

from keel.agent.rollout.tickets import TicketBook
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry, Tickets

REF = ConfigRef("default", "app", "uid")


class Grants:
    granted = ""

    def ticket(self, ref):
        return self.granted

    def fault(self):
        return ""


def answer(book):
    return book.show(REF, NodeEntry()).rollout if book.has_news(REF) else None


def successor_of_an_agent_that_was_granted(ticket):
    grants = Grants()
    grants.granted = ticket
    book = TicketBook(grants)
    book.open(REF, NodeEntry(node_uid="node", rollout=Tickets(requested=ticket)), "node")
    return book


@pytest.mark.parametrize(("journalled", "used", "returned"), [("old", "old", ""), ("older", "", "old")])
def test_an_earlier_agents_grant_counts_as_used_if_a_run_began_under_it(journalled, used, returned):
    book = successor_of_an_agent_that_was_granted("old")
    book.recall(REF, journalled)
    assert book.ask(REF, "revision", "another change", "") is None
    tickets = answer(book)
    assert (tickets.used, tickets.returned) == (used, returned)
    assert tickets.requested not in ("", "old")


def test_a_grant_is_not_answered_before_the_config_is_reviewed_or_while_its_run_is_to_come():
    book = successor_of_an_agent_that_was_granted("old")
    book.recall(REF, "old")
    assert answer(book) is None
    book.proceed(REF, "old")
    assert answer(book) == Tickets()
    book.finish(REF)
    assert answer(book) == Tickets(used="old")


def test_a_request_is_said_once_and_again_for_a_re_created_node():
    book = TicketBook(Grants())
    said = []
    for node_uid in ("first", "first", "second"):
        book.open(REF, None, node_uid)
        book.ask(REF, "revision", "change", "")
        said.append(answer(book) is not None)
    assert said == [True, False, True]
