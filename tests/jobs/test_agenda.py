from random import Random

from logd.state.jobs.agenda import Agenda, Stretch


def fields(stretch):
    return stretch.due, stretch.priority, stretch.first, stretch.end, stretch.position


def test_stretches_come_out_in_the_order_of_their_times_and_places():
    random, agenda, model = Random(0), Agenda(), []
    for first in random.sample(range(2**60, 2**60 + 5000), 3000):
        stretch = Stretch(random.randrange(99), random.randrange(3), first, first + random.randrange(2**31), 2**31 - 1)
        agenda.push(stretch)
        model.append(fields(stretch))
        while model and random.random() < 0.4:
            assert fields(agenda.first()) == min(model)
            agenda.pop()
            model.remove(min(model))
    assert agenda.count == len(model) > 500
