"""Compares each plugin's score for every node with the real kube-scheduler's, under both strategies."""

import click

from tests.support.score_trial import compare_scores


@click.command(help=__doc__)
@click.option("--pods", type=click.IntRange(min=1), default=1200, show_default=True, help="For each strategy.")
@click.option("--seed", default=100, show_default=True)
def main(pods: int, seed: int) -> None:
    disagreeing = 0
    for offset, strategy in enumerate(("LeastAllocated", "MostAllocated")):
        pairs = compare_scores(seed + offset, strategy, nodes=40, waiting=pods)
        wrong = {pod: logged.items() ^ own.items() for pod, (logged, own) in pairs.items() if logged != own}
        for pod, differences in list(wrong.items())[:5]:
            click.echo(f"{pod}: {sorted(differences)[:6]}")
        scores = sum(len(logged) for logged, _ in pairs.values())
        click.echo(f"{strategy}: agrees on {len(pairs) - len(wrong):,} of {len(pairs):,} pods, with {scores:,} scores")
        disagreeing += len(wrong)
    raise SystemExit(1 if disagreeing else 0)


if __name__ == "__main__":
    main()
