"""Writes the files in this folder with Arrow's C++ library. They were made by pyarrow 25, from seeded random values."""

import datetime as dt
import decimal
import pathlib
import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

HERE = pathlib.Path(__file__).parent
ROWS = 120
rng = random.Random(1)


def value(t: pa.DataType):
    if pa.types.is_null(t) or rng.random() < 0.2:
        return None
    if pa.types.is_boolean(t):
        return rng.random() < 0.5
    if pa.types.is_integer(t):
        least = -(1 << t.bit_width - 1) if pa.types.is_signed_integer(t) else 0
        most = least + (1 << t.bit_width) - 1
        return rng.choice([least, most, 0, rng.randint(least, most)])
    if pa.types.is_floating(t):
        return rng.choice([0.0, -0.0, 1.5, rng.uniform(-1000, 1000)])
    if pa.types.is_decimal(t):
        digits = rng.randrange(10 ** rng.randint(1, t.precision))
        return decimal.Decimal((rng.randrange(2), tuple(map(int, str(digits))), -t.scale))
    if pa.types.is_date(t):
        return dt.date(1960, 1, 1) + dt.timedelta(rng.randrange(30_000))
    if pa.types.is_time(t):
        return dt.time(rng.randrange(24), rng.randrange(60), rng.randrange(60))
    if pa.types.is_interval(t):
        return pa.MonthDayNano([rng.randint(-99, 99) for _ in range(3)])
    if pa.types.is_temporal(t):
        return rng.randint(-(10**9), 10**9)
    if isinstance(t, pa.UuidType):
        return uuid.UUID(int=rng.getrandbits(128)).bytes
    if pa.types.is_fixed_size_binary(t):
        return rng.randbytes(t.byte_width)
    if pa.types.is_dictionary(t):
        return value(t.value_type)
    if pa.types.is_struct(t):
        return {field.name: value(field.type) for field in t}
    if pa.types.is_map(t):
        return [(f"key {i}", value(t.item_type)) for i in range(rng.randrange(3))]
    if pa.types.is_fixed_size_list(t):
        return [value(t.value_type) for _ in range(t.list_size)]
    if pa.types.is_nested(t):
        return [value(t.value_type) for _ in range(rng.randrange(4))]
    text = rng.choice(["", "a", "ä\0b", "twelve bytes", "more than a view or a short key holds", str(rng.random())])
    return text if t in (pa.string(), pa.large_string(), pa.string_view()) else text.encode()


def table(types: list[pa.DataType]) -> pa.Table:
    columns = {"id": pa.array(range(ROWS))}
    for t in types:
        columns[str(t)] = pa.array([value(t) for _ in range(ROWS)], t)
    return pa.table(columns)


IN_PARQUET = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    *(pa.float16(), pa.float32(), pa.float64(), pa.decimal128(38, 4), pa.decimal256(70, 9)),
    *(pa.date32(), pa.time32("ms"), pa.time64("ns"), pa.timestamp("us", "UTC"), pa.timestamp("ns")),
    *(pa.string(), pa.binary(), pa.binary(5), pa.dictionary(pa.int32(), pa.string())),
    pa.list_(pa.int64()),
    pa.list_(pa.list_(pa.string())),
    pa.list_(pa.struct({"on": pa.bool_(), "price": pa.decimal128(20, 2)})),
    pa.struct({"x": pa.float64(), "inner": pa.struct({"name": pa.string(), "tags": pa.list_(pa.int8())})}),
    pa.map_(pa.string(), pa.float32()),
]
OTHERS = [
    *(pa.null(), pa.decimal32(9, 2), pa.decimal64(18, 2), pa.date64(), pa.duration("ms"), pa.month_day_nano_interval()),
    *(pa.large_string(), pa.large_binary(), pa.string_view(), pa.binary_view(), pa.uuid()),
    *(pa.dictionary(pa.int8(), pa.float64()), pa.dictionary(pa.uint16(), pa.binary())),
    *(pa.large_list(pa.string_view()), pa.list_(pa.float32(), 3), pa.list_(pa.null()), pa.struct({})),
    pa.list_(pa.struct({"name": pa.string()}), 2),
    pa.list_(pa.dictionary(pa.int8(), pa.string())),
]

pq.write_table(table(IN_PARQUET), HERE / "types.parquet", row_group_size=50)
everything = table(IN_PARQUET + OTHERS)
with pa.ipc.new_file(HERE / "types.arrow", everything.schema) as writer:
    writer.write_table(everything)

cities = ["Accra", "Bern", "Cairo", "Doha", "Hanoi", "Kyiv", "Lima", "Oslo", "Pune", "Quito", "Rome", "Suva"]
trips = {"city": [rng.choice(cities) for _ in range(1000)], "cents": [rng.randrange(300, 9000) for _ in range(1000)]}
pq.write_table(pa.table(trips), HERE / "trips.parquet")
