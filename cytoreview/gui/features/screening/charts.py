"""What each setting of a cascade costs and gives, on validation cells."""

import numpy as np

from cytoreview.gui.widgets.plots import PlotCard, dashed, dots, percent_ticks, solid
from cytoreview.gui.widgets.theme import colours
from training.cascade.card import CascadeCard, Outcome


def _mark(chart: PlotCard, x: float, y: float) -> None:
    chart.plot.plot([x], [y], **dots(colours().second_series, 10))


class CostChart(PlotCard):
    def __init__(self) -> None:
        explanation = (
            "Each point is one setting of the slider above. Its cost is the time that it takes, as a share of the "
            "whole network's time."
        )
        super().__init__("Accuracy against cost", "Cost", "Accuracy", explanation)
        self.plot.getAxis("bottom").setTicks(percent_ticks(0, 200, 25))
        self.set_caption(("Settings", colours().series), ("This one", colours().second_series))

    def show_setting(self, cascade: CascadeCard, chosen: Outcome) -> None:
        outcomes = [each.validation for each in cascade.settings]
        costs = np.array([each.seconds() / cascade.whole_seconds for each in outcomes])
        accuracies = np.array([each.accuracy for each in outcomes])
        self.plot.clear()
        self.plot.plot(costs, accuracies, pen=solid(colours().series, 2), **dots(colours().series, 5))
        _mark(self, chosen.seconds() / cascade.whole_seconds, chosen.accuracy)
        low = max(int(accuracies.min() * 100) - 1, 0)
        high = min(int(accuracies.max() * 100) + 2, 100)
        self.plot.getAxis("left").setTicks(percent_ticks(low, high, max((high - low) // 5, 1)))
        self.plot.setRange(xRange=(0, max(costs.max(), 1)), yRange=(low / 100, high / 100), padding=0.03)


class CurveChart(PlotCard):
    """ROC, or with `per_image` FROC."""

    def __init__(self, *, per_image: bool) -> None:
        across = "False alarms per image" if per_image else "False alarms (1 − specificity)"
        explanation = (
            "Each point is one possible threshold for flagging. It shows the share of true positives that are caught, "
            "against the false alarms."
        )
        super().__init__("FROC curve" if per_image else "ROC curve", across, "Sensitivity", explanation)
        self._per_image = per_image
        self.plot.getAxis("left").setTicks(percent_ticks(step=25))
        if not per_image:
            self.plot.getAxis("bottom").setTicks(percent_ticks(step=25))
        self.set_caption(
            ("Cascade", colours().series), ("Whole network", colours().muted), ("Flagged", colours().second_series)
        )

    def show_setting(self, cascade: CascadeCard, chosen: Outcome) -> None:
        if self._per_image:
            alarms_among = chosen.images
            widest = max(chosen.negatives / 3, 2 * chosen.whole_false_alarms) / max(chosen.images, 1)
        else:
            alarms_among = chosen.negatives
            widest = 1
        totals = np.array([alarms_among, chosen.positives])  # a curve's points count false alarms and cells found
        whole_network = cascade.settings[-1].validation
        self.plot.clear()
        self.plot.plot(np.array(chosen.curve) / totals, pen=solid(colours().series, 2))
        self.plot.plot(np.array(whole_network.curve) / totals, pen=dashed(colours().muted))
        false_alarms, sensitivity = np.array([chosen.false_alarms, chosen.kept]) / totals
        _mark(self, false_alarms, sensitivity)
        self.plot.vb.setFlag(self.plot.vb.GraphicsItemFlag.ItemClipsChildrenToShape, True)
        self.plot.setRange(xRange=(0, widest), yRange=(0, 1), padding=0.03)
