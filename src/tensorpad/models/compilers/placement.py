"""Where a real compiler puts a model's operators."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CpuOperator:
    operator: str
    name: str


@dataclass(frozen=True)
class Placement:
    """`partitions` counts the pieces on the accelerator. With an `error` there is no result."""

    compiler: str  # with its version
    partitions: int = 0
    on_cpu: tuple[CpuOperator, ...] = ()
    error: str | None = None
    target: str = ""

    def is_worse_than(self, other: "Placement") -> bool:
        """More operators on the CPU are worse, and with as many, more partitions are."""
        if self.error or other.error:
            return not other.error
        return (len(self.on_cpu), self.partitions) > (len(other.on_cpu), other.partitions)

    def __str__(self) -> str:
        if self.error:
            return f"fails: {self.error}"
        count, pieces = len(self.on_cpu), "partition" + "s" * (self.partitions != 1)
        operators = "nothing" if not count else f"{count} operator" + "s" * (count > 1)
        return f"{self.partitions} {pieces}, {operators} on the CPU"
