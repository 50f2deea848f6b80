"""Small programs of kinds that compilers get nearly right. Every output has to run them."""

import torch
import torch.nn.functional as F

from ops.operands import INF, NAN

tensor = torch.tensor


def windows():
    def program(image, filters, bias):
        overhang = {"kernel_size": (4, 3), "stride": (3, 2), "ceil_mode": True}
        return (
            F.avg_pool2d(image, **overhang),
            F.avg_pool2d(image, padding=(2, 1), count_include_pad=True, **overhang),
            F.avg_pool2d(image, padding=(2, 1), count_include_pad=False, **overhang),
            F.conv_transpose2d(image, filters, bias, stride=2, groups=2),
            F.max_pool2d(torch.where(image > 3.5, image, -INF), 2, padding=1),
        )

    return program, torch.randn(2, 4, 9, 6) + 3, torch.randn(4, 2, 3, 2), torch.randn(4)


def divisions():
    def program(a, b, x, y):
        floats = a.float(), b.float()
        truncated = torch.div(x, y, rounding_mode="trunc")
        return a // b, a % b, a.fmod(b), floats[0] // floats[1], x // y, truncated, x % y

    a, b = tensor([[13, -13, 13, -13, -15, 0], [5, 5, -5, -5, 5, -3]], dtype=torch.int32)
    # The first quotients round up to whole numbers. 41 * (1 / 41) is less than 1.
    x, y = tensor([[1.0, 6.0, 8.0, 41.0, -3e7], [0.1, 0.3, 0.4, 41.0, 7.0]])
    return program, a, b, x, y


def whole_numbers():
    def program(n, same, tens, twos):
        quotients = (n / 41).floor(), (n / same[40]).long(), (n / same * 255).clamp(0, 255).byte()
        return *quotients, n / same >= 1, tens.log10().floor(), twos.log2().floor()

    n = torch.arange(1.0, 200)
    return program, n, n.clone(), 10 ** torch.arange(10.0), 2 ** torch.arange(-30.0, 30)


def small_integers():
    def program(unsigned, signed, row, flags):
        widened = signed - unsigned, unsigned + signed, signed.float() + unsigned
        extremes = row.amin(), (-row).amax(), row.byte().amin(), unsigned.amax(), unsigned // 7
        truths = flags.max(), flags.min(), flags.max(1).values, flags.min(1).values
        return *widened, *extremes, *truths

    return (
        program,
        tensor([1, 127, 128, 254], dtype=torch.uint8),
        tensor([-9, 0, 70, 3000], dtype=torch.int32),
        torch.arange(40, 77, dtype=torch.int8),
        tensor([[False, False], [True, False], [True, True]]),
    )


def bfloat16():
    def program(x, rows, columns, q, k, v, mask):
        # A running sum in bfloat16 would stop at 256. The second query sees nothing.
        scaled = x * tensor([0.25, -1.75, 5.0], dtype=torch.bfloat16)
        return scaled, rows @ columns, F.scaled_dot_product_attention(q, k, v, mask)

    q, k, v = (torch.randn(1, 2, length, 4) for length in (2, 3, 3))
    mask = tensor([[0, -INF, 0], [-INF, -INF, -INF]])
    operands = torch.randn(2, 3), torch.ones(2, 2, 2, 640), torch.ones(2, 2, 640, 3), q, k, v, mask
    return program, *(x.bfloat16() for x in operands)


def float64_scalar():
    # The scalar is rounded to bfloat16 first, so the first difference is zero.
    return lambda x, y: (x - y,), tensor([0.3, 1.0]).bfloat16(), tensor(0.3, dtype=torch.float64)


def reductions():
    def program(x, scalar):
        of_scalar = scalar.sum(-1), scalar.sum(0), scalar.prod(-1), (scalar < 0).any(-1)
        return x.argmax(-1), x.argmin(-1), x.amax(-1), *of_scalar

    rows = [[1, NAN, 5, NAN], [-INF, INF, NAN, 0], [3, 8, 8, -2], [-INF] * 4]
    return program, tensor(rows), tensor(-1.5)


def indexing():
    def program(x, rows, columns, empty):
        table, masked = tensor([2, 3, 5, 7]), x * 3
        masked[masked < 0] = 9.0
        first, second, third = x[None].transpose(1, 2).chunk(3, -1)
        return (
            *(x[rows], x[:, columns], x[rows, columns]),
            *(rows + table[-30:-1], rows * table[1:30]),
            torch.cat([empty, x, -x], -2),
            x.index_put((rows,), x[1]),
            masked,
            first * second - third,
        )

    return program, torch.randn(6, 4), tensor([-1, 0, -5]), tensor([3, -4, -2]), torch.empty(0)


def writes():
    def program(state, row, history):
        state[2] = row
        history[1:] = history[:-1].clone()
        return state.sum(0), history + 1

    return program, torch.randn(4, 2, 3), torch.randn(2, 3), torch.randn(5, 3)


def branches():
    def program(*both):
        return tuple(torch.cond(x.sum() > 0, torch.sin, lambda x: x * 2, (x,)) for x in both)

    return program, torch.randn(3, 2) + 4, torch.randn(3, 2) - 4


def doubling_counter():
    def program(x, start):
        def step(i, x):
            return i + i, x + 1

        from_one = torch.while_loop(lambda i, x: i < 20, step, (torch.ones((), dtype=int), x))
        return *from_one, *torch.while_loop(lambda i, x: i < 20, step, (start, x))

    return program, torch.randn(3), tensor(3)


PROGRAMS = [
    windows,
    divisions,
    whole_numbers,
    small_integers,
    bfloat16,
    float64_scalar,
    reductions,
    indexing,
    writes,
    branches,
    doubling_counter,
]
