import java.util.*;
import java.util.stream.*;
import org.apache.spark.sql.*;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.Platform;

/** The tables that are exchanged. They are the same in every run, and the second of their three map tasks is empty. */
class Tables {
  /** A column starts with its edge values. The rest are null, or an expression of the random number $r. */
  private record Col(String type, String random, String... edges) {
    String sql(int number) {
      String r = "xxhash64(id, " + number + ")";
      StringBuilder sql = new StringBuilder("CASE");
      for (int i = 0; i < edges.length; i++) sql.append(" WHEN id = %d THEN CAST(%s AS %s)".formatted(i, edges[i], type));
      return sql + " WHEN pmod(%s, 7) > 0 THEN CAST(%s AS %s) END AS c%d".formatted(r, random.replace("$r", r), type, number);
    }
  }

  private static final String[] FLOAT_EDGES = {"'0.0'", "'-0.0'", "'NaN'", "'Infinity'", "'-Infinity'", "'1.4E-45'"};
  private static final List<Col> COLUMNS = List.of(
      new Col("void", "NULL"),
      new Col("boolean", "$r > 0"),
      new Col("tinyint", "$r % 128", "-128", "127", "0", "-1"),
      new Col("smallint", "$r % 32768", "-32768", "32767", "0", "-1"),
      new Col("int", "$r % 2147483648", "-2147483648", "2147483647", "0", "-1"),
      new Col("bigint", "$r", "'-9223372036854775808'", "9223372036854775807", "0", "-1"),
      new Col("float", "$r / 1e12", FLOAT_EDGES),
      new Col("double", "$r / 1e12", FLOAT_EDGES),
      new Col("date", "date_from_unix_date(int($r % 40000))", "'0001-01-01'", "'1582-10-10'", "'1969-12-31'", "'9999-12-31'"),
      new Col("timestamp", "timestamp_micros($r % 4000000000000000)",
          "'0001-01-01'", "'1969-12-31 23:59:59.999999'", "'9999-12-31 23:59:59.999999'"),
      new Col("timestamp_ntz", "timestamp_micros($r % 4000000000000000)", "'1970-01-01'"),
      new Col("decimal(10,2)", "$r % 100000000 / 8", "0", "-0.01", "99999999.99"),
      new Col("decimal(18,0)", "$r div 10", "-999999999999999999", "999999999999999999"),
      new Col("decimal(19,0)", "shiftright($r, int(id % 64))", "0", "127", "128", "-128", "-129", "-1"),
      new Col("decimal(38,10)", "concat($r, '.', id)",
          "'-9999999999999999999999999999.9999999999'", "'9999999999999999999999999999.9999999999'", "'0.0000000001'"),
      new Col("string", "right(concat($r, 'é世😀'), int(id % 20))", "''", "'ABC'", "repeat('straddles ', 15000)"),
      new Col("binary", "substr(unhex(md5(string($r))), 1, int(id % 17))", "X''", "X'80'", "X'00ff80'"),
      new Col("array<int>", "array_repeat(int(id), int(id % 4))"));

  /** The wide table has over 64 fields, and so a second word of null bits. */
  static Dataset<Row> query(SparkSession session, String name, int rows) {
    boolean wide = name.equals("wide");
    int padding = wide ? 60 : 0;
    Stream<String> columns = IntStream.range(0, padding + COLUMNS.size())
        .mapToObj(i -> (i < padding ? new Col("int", "id") : COLUMNS.get(i - padding)).sql(i));
    return session.range(0, wide ? 9 : rows * 3 / 2, 1, 3).where("spark_partition_id() != 1")
        .selectExpr(Stream.concat(Stream.of("id"), columns).toArray(String[]::new));
  }

  /** Every field but the nested ones is in the key, last first. */
  static List<Integer> keyFields(StructType schema) {
    return IntStream.iterate(schema.size() - 1, i -> i >= 0, i -> i - 1)
        .filter(i -> !(schema.apply(i).dataType() instanceof ArrayType)).boxed().toList();
  }

  static Column[] key(Dataset<Row> table) {
    return keyFields(table.schema()).stream().map(i -> table.col(table.columns()[i])).toArray(Column[]::new);
  }

  static Manifest.Table describe(Dataset<Row> table) {
    StructType schema = table.schema();
    Column[] key = key(table), single = Arrays.stream(key).map(functions::hash).toArray(Column[]::new);
    List<Row> hashes = table.select(functions.array(single), functions.hash(key)).collectAsList();
    List<Manifest.Row> rows = new ArrayList<>();
    for (InternalRow row : table.queryExecution().executedPlan().executeCollect()) {
      Row hash = hashes.get(rows.size());
      rows.add(new Manifest.Row(text(row, schema), hash.getList(0), hash.getInt(1)));
    }
    String types = Arrays.stream(schema.fields()).map(f -> f.dataType().simpleString().split("<")[0]).collect(Collectors.joining(","));
    return new Manifest.Table(types, schema.toDDL(), keyFields(schema), rows);
  }

  /** Spark's own accessors read the row. Floats become their bits, and bytes hexadecimal digits. */
  static List<String> text(InternalRow row, StructType schema) {
    List<String> fields = new ArrayList<>();
    for (StructField field : schema.fields()) {
      Object value = row.get(fields.size(), field.dataType());
      fields.add(value == null ? null : text(value, field.dataType()));
    }
    return fields;
  }

  private static String text(Object value, DataType type) {
    if (type instanceof DateType) return DateTimeUtils.daysToLocalDate((Integer) value) + "T00:00:00Z";
    if (type instanceof DatetimeType) return DateTimeUtils.microsToInstant((Long) value).toString();
    if (value instanceof Float f) return Integer.toUnsignedString(Float.floatToRawIntBits(f));
    if (value instanceof Double d) return Long.toUnsignedString(Double.doubleToRawLongBits(d));
    if (value instanceof Decimal d) return d.toJavaBigDecimal().toPlainString();
    if (value instanceof UnsafeArrayData array) {
      value = new byte[array.getSizeInBytes()];
      array.writeToMemory(value, Platform.BYTE_ARRAY_OFFSET);
    }
    return value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value.toString();
  }
}
