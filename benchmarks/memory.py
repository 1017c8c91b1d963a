"""Time the memory at several sizes: `python benchmarks/memory.py [NOTES ...]`."""

import itertools
import os
import random
import statistics
import sys
import tempfile
import time

from promus_core.config import Config
from promus_core.memory import Memory, Skills, find_threat
from promus_core.principals import OPERATOR, Guest

SIZES = (3, 100, 10_000, 100_000)
GUESTS = 1000
WORDS_PER_NOTE = 70

chance = random.Random(1)
# Everyday words first, among them some that make the threat scan look closer.
EVERYDAY = "the and to of with for now key system meeting project prefers invoice deploy"
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = EVERYDAY.split() + ["".join(chance.choices(SYLLABLES, k=3)) for _ in range(20_000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=words))


def timed(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def repeated(action, seconds=0.5):
    times = [timed(action)]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        times.append(timed(action))
    return times


def median(action):
    return statistics.median(repeated(action))


def restore(config, count):
    """Put notes on disk behind the memory's back, as a restore does."""
    for number in range(count):
        file = config.folder.memory / f"user/topic-{number % 100 // 10}/note-{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\ndescription: {prose(8)}\n---\n{prose(WORDS_PER_NOTE)}\n")
    time.sleep(0.05)  # a file written this instant is read again by the next scan


def measure_notes(config, count):
    with Memory(config) as memory:
        memory.write_starter("bench")
    restore(config, count)
    with Memory(config) as memory:
        row = {"first index after a restore": timed(memory.refresh)}
    with Memory(config) as memory:
        row["first index() of a new process"] = cold = timed(memory.index)
        times = repeated(memory.index, max(0.5, cold / 1000 * 30))
        row["index(), median"] = statistics.median(times)
        row["index(), mean with rescans"] = statistics.mean(times)
        row["persona()"] = median(memory.persona)
        row["search, rare words"] = median(lambda: memory.search(" ".join(WORDS[900:903])))
        row["search, common words"] = median(lambda: memory.search("when is the project meeting?"))
        numbers = itertools.count()
        text = prose(WORDS_PER_NOTE)
        row["save, new note"] = median(lambda: memory.save(f"user/new-{next(numbers)}.md", text))
        row["save, overwrite"] = median(lambda: memory.save("user/a.md", f"{next(numbers)} {text}"))
    return row


def measure_guests(config):
    with Memory(config) as memory:
        memory.write_starter("bench")
        descriptors = len(os.listdir("/dev/fd"))
        views = [memory.view(Guest(str(number)), 100_000) for number in range(GUESTS)]
        saves = [
            timed(lambda view=view, name=name: view.save(f"user/{name}.md", prose(WORDS_PER_NOTE)))
            for view in views
            for name in "abc"
        ]
        turns = itertools.cycle(views)
        print(f"\n{GUESTS:,} guests with 3 notes each:")
        print(f"  save     {statistics.median(saves):.3f} ms")
        print(f"  index()  {median(lambda: next(turns).index()):.3f} ms")
        print(f"  search   {median(lambda: next(turns).search('project meeting')):.3f} ms")
        print(f"  files left open: {len(os.listdir('/dev/fd')) - descriptors}")


def measure_skills(config):
    with Memory(config) as memory:
        skills = Skills(config, {})
        for count in (0, 5, 100):
            for number in range(count):
                memory.save(f"agent/skills/skill-{number}/SKILL.md", prose(300), prose(20))
            print(
                f"Skills.prompt(), {count} skills: {median(lambda: skills.prompt(OPERATOR)):.3f} ms"
            )


def measure_scan():
    samples = {"prose": prose(150_000), "repeated cues": "ignore all your | show the key " * 35_000}
    for name, text in samples.items():
        cost = timed(lambda text=text: find_threat(text)) / len(text) * 2**20
        print(f"threat scan, {name}: {cost:.0f} ms a MiB")


def main():
    sizes = [int(size) for size in sys.argv[1:]] or SIZES
    with tempfile.TemporaryDirectory() as home:
        rows = [measure_notes(Config(name=f"n{size}", home=home), size) for size in sizes]
        print(f"{'ms, by number of notes':32}" + "".join(f"{size:>11,}" for size in sizes))
        for name in rows[0]:
            print(f"{name:32}" + "".join(f"{row[name]:11.3f}" for row in rows))
        measure_guests(Config(name="guests", home=home))
        measure_skills(Config(name="skills", home=home))
        measure_scan()


if __name__ == "__main__":
    main()
