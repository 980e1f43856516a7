import random


class Dice(random.Random):
    """Seeded randomness, and the Kubernetes version that the objects must be valid for."""

    def __init__(self, seed, version):
        super().__init__(seed)
        self.version = version

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        """Between one and `most` distinct options."""
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def maybe(self, probability, **fields):
        """These fields or none, for splicing into an object."""
        return fields if self.chance(probability) else {}

    def several(self, make):
        """A list of what make() returns, most often of one."""
        return [make() for _ in range(self.pick(1, 1, 1, 2, 2, 3))]
