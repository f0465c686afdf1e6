"""An erasure must take the records that were there when it was asked for, and may take those up to its receipt."""


class Erasures:
    def __init__(self, counts):
        self._counts = counts
        self._open = {}  # by ticket: the request, and the topic and the places that it must clear
        self._ended = set()
        self.values = {}  # by topic: those that the last receipt says are gone

    def cover(self, topic, key):
        return any(request.topic == topic and key in request.keys for request, *_ in self._open.values())

    def begin(self, topic, request):
        if request.ticket not in self._open and request.ticket not in self._ended:
            places = [place for place, entry in topic.all() if entry.key in request.keys] if topic else []
            self._open[request.ticket] = request, topic, places
            for place in places:
                topic.entry(place).erasable = True

    def end(self, exchange):
        ticket = exchange.request.ticket
        if ticket in self._open and (exchange.result or exchange.error):
            self._ended.add(ticket)
            request, topic, places = self._open.pop(ticket)
            if exchange.result:
                self.values[request.topic] = [value for place in places if (value := topic.entry(place).value)]
                self._counts["records erased"] += exchange.result.records
                for place in places:
                    topic.entry(place).erased = min(topic.entry(place).erased, exchange.now)

    def interrupt(self):
        self._counts["erasures interrupted"] += len(self._open)
        self._open.clear()
        self._ended.clear()
