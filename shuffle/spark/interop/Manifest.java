import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;

/** What one side tells the other of the files that it wrote. exchange_test.go has the same types. */
record Manifest(Map<String, Table> tables, List<Shuffle> shuffles, List<JavaKey> javaKeys) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** A table is partitioned by some of its fields. Its first field rises from row to row. */
  record Table(String schema, String ddl, List<Integer> by, List<Row> rows) {}

  /** A row has its fields as text, Spark's hash of each key field alone, and that of them all. */
  record Row(List<String> fields, List<Integer> hashes, int hash) {}

  /** A shuffle lies in the directories name/0/job and name/1/job. One without a table is an RDD's. */
  record Shuffle(String name, String table, int id, int partitions, String codec, String checksum, byte[] key,
      boolean staleChecksums, List<Block> blocks) {}

  /** A block is a segment that is not empty. An RDD's comes with its decompressed bytes. */
  record Block(long map, int partition, byte[] bytes) {}

  /** A key of an RDD, and where HashPartitioner sends it. */
  record JavaKey(String type, String text, int partitions, int partition) {}

  static Manifest read(Path root) throws IOException {
    return JSON.readValue(root.resolve("manifest.json").toFile(), Manifest.class);
  }

  void write(Path root) throws IOException {
    JSON.writeValue(root.resolve("manifest.json").toFile(), this);
  }

  static Path dir(Path root, String shuffle, int number) {
    return root.resolve(shuffle).resolve("" + number).resolve("job");
  }

  static SparkConf confFor(String codec) {
    return new SparkConf()
        .set("spark.shuffle.compress", "" + !codec.equals("none"))
        .set("spark.io.compression.codec", codec.equals("none") ? "lz4" : codec);
  }

  static void check(boolean ok, String format, Object... args) {
    if (!ok) throw new AssertionError(format.formatted(args));
  }
}
