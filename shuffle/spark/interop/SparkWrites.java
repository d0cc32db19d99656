import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.*;
import org.apache.spark.api.java.*;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.scheduler.*;
import org.apache.spark.sql.*;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.apache.spark.storage.*;
import scala.Product2;
import scala.Tuple2;
import scala.concurrent.Await;
import scala.concurrent.duration.Duration;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/** Has Spark shuffle the tables in many ways, and keeps its files. Arguments: a directory, and "full" or "small". */
@SuppressWarnings({"unchecked", "rawtypes"})
public class SparkWrites implements AutoCloseable {
  enum Way {
    BYPASS("BypassMergeSort", false), SERIALIZED("Serialized", false), SERIALIZED_SPILLS("Serialized", true),
    RECOMPRESSED("Serialized", true), BASE("Base", false), BASE_SPILLS("Base", true);

    final String handle;
    final boolean spills;

    Way(String handle, boolean spills) {
      this.handle = handle + "ShuffleHandle";
      this.spills = spills;
    }
  }

  /** Spark takes its base writer for rows past 2^24 partitions, or, more cheaply, for a serializer like this. */
  static class NotRelocatable extends UnsafeRowSerializer {
    NotRelocatable(int fields) { super(fields, null); }
    @Override public boolean supportsRelocationOfSerializedObjects() { return false; }
  }

  static final ClassTag ANY = scala.reflect.ClassTag$.MODULE$.AnyRef();
  static final List<String> CHECKSUMS = List.of("ADLER32", "CRC32", "CRC32C", "ADLER32", "none"); // by turns
  static final List<String> STRINGS = List.of("", "a", "hello", "polygenelubricants", "é世界", "😀 beyond 16 bits 𝄞");
  static final Manifest MANIFEST = new Manifest(new TreeMap<>(), new ArrayList<>(), new ArrayList<>());
  static Path root;
  static int rows, applications;

  public static void main(String[] args) throws Exception {
    root = Path.of(args[0]);
    boolean full = args[1].equals("full");
    rows = full ? 20_000 : 40;
    for (String codec : List.of("lz4", "snappy", "zstd", "lzf", "none")) {
      try (SparkWrites spark = new SparkWrites(codec, codec, Map.of())) {
        for (Way way : full || codec.equals("lz4") ? List.of(Way.values()) : List.of(Way.SERIALIZED_SPILLS, Way.RECOMPRESSED)) {
          spark.shuffleTable("types", way);
        }
        if (codec.equals("lz4")) spark.shuffleTable("wide", Way.BYPASS);
        if (full || codec.equals("lz4")) spark.shuffleRDD();
      }
      if (!full && !codec.equals("zstd")) continue;
      try (SparkWrites spark = new SparkWrites(codec + "-encrypted", codec, Map.of("spark.io.encryption.enabled", "true"))) {
        for (Way way : full ? List.of(Way.values()) : List.of(Way.BYPASS, Way.SERIALIZED_SPILLS)) spark.shuffleTable("types", way);
      }
    }
    for (String codec : full ? List.of("lz4", "snappy", "zstd") : List.of("zstd")) {
      try (SparkWrites spark = new SparkWrites(codec + "-tuned", codec, Map.of("spark.io.compression.zstd.level", "19",
          "spark.io.compression.lz4.blockSize", "4m", "spark.io.compression.snappy.blockSize", "4m"))) {
        spark.shuffleTable("types", Way.SERIALIZED);
      }
    }
    partitionJavaKeys();
    MANIFEST.write(root);
    System.out.printf("Spark wrote %d shuffles.%n", MANIFEST.shuffles().size());
  }

  static void partitionJavaKeys() {
    List<Object> keys = new ArrayList<>(STRINGS);
    for (long n : new long[] {0, 1, -1, -7, Integer.MIN_VALUE, Integer.MAX_VALUE, 1L << 32, Long.MIN_VALUE, 0x123456789abcdefL}) {
      keys.addAll(List.of(n, (int) n));
    }
    for (Object key : keys) {
      for (int n : new int[] {7, Integer.MAX_VALUE}) {
        MANIFEST.javaKeys().add(new Manifest.JavaKey(key.getClass().getSimpleName(), key.toString(), n, new HashPartitioner(n).getPartition(key)));
      }
    }
  }

  final String name, codec, checksum = CHECKSUMS.get(applications++ % CHECKSUMS.size());
  final SparkSession session;
  final SparkEnv env;
  final byte[] key;
  final AtomicLong spilled = new AtomicLong();

  /** Starts an application, since codec, checksum and key are fixed for the life of one. */
  SparkWrites(String name, String codec, Map<String, String> settings) throws IOException {
    SparkConf conf = Manifest.confFor(codec).setMaster("local[2]").setAppName(name)
        .set("spark.driver.host", "127.0.0.1").set("spark.driver.bindAddress", "127.0.0.1").set("spark.ui.enabled", "false")
        .set("spark.local.dir", Files.createTempDirectory("local") + "," + Files.createTempDirectory("local"))
        .set("spark.sql.warehouse.dir", Files.createTempDirectory("warehouse").toString())
        .set("spark.shuffle.checksum.enabled", "" + !checksum.equals("none"))
        .set("spark.shuffle.checksum.algorithm", checksum.equals("none") ? "ADLER32" : checksum)
        .set("spark.cleaner.referenceTracking", "false")
        .set("spark.sql.adaptive.enabled", "false").set("spark.sql.session.timeZone", "UTC");
    settings.forEach(conf::set);
    this.name = name;
    this.codec = codec;
    session = SparkSession.builder().config(conf).getOrCreate();
    env = SparkEnv.get();
    key = env.securityManager().getIOEncryptionKey().getOrElse(() -> null);
    session.sparkContext().addSparkListener(new SparkListener() {
      @Override public void onTaskEnd(SparkListenerTaskEnd end) { spilled.addAndGet(end.taskMetrics().memoryBytesSpilled()); }
    });
  }

  @Override public void close() { session.stop(); }

  void shuffleTable(String tableName, Way way) throws Exception {
    if (way == Way.RECOMPRESSED && codec.equals("none")) return; // Spark then fails: it decompresses its uncompressed spills
    Dataset<Row> table = Tables.query(session, tableName, rows);
    MANIFEST.tables().computeIfAbsent(tableName, unused -> Tables.describe(table));
    int partitions = way == Way.RECOMPRESSED ? rows / 4 + 11 : 7; // so many that some are empty
    boolean stale = way == Way.RECOMPRESSED || key != null && way.spills && way != Way.BASE_SPILLS;
    configure(way);
    ShuffleDependency dependency = ((ShuffleExchangeExec) table.repartition(partitions, Tables.key(table)).queryExecution().executedPlan()).shuffleDependency();
    if (way.handle.equals(Way.BASE.handle)) dependency = forBaseWriter(dependency, table.columns().length);
    runMapStage(dependency, way);
    keep(new Manifest.Shuffle(String.join("-", name, tableName, way.name().toLowerCase(Locale.ROOT)), tableName,
        dependency.shuffleId(), partitions, codec, checksum, key, stale, List.of()));
  }

  static ShuffleDependency forBaseWriter(ShuffleDependency sql, int fields) {
    JavaRDD<Tuple2> copies = new JavaRDD<Product2>(sql.rdd(), ANY).map(pair -> new Tuple2<>(pair._1(), ((InternalRow) pair._2()).copy()));
    return (ShuffleDependency) new ShuffledRDD(copies.rdd(), sql.partitioner(), ANY, ANY, ANY).setSerializer(new NotRelocatable(fields)).dependencies().head();
  }

  /** An RDD's records are a Java serialization stream, which Go reads as bytes. */
  void shuffleRDD() throws Exception {
    configure(Way.BYPASS);
    int partitions = 3;
    ShuffleDependency dependency = (ShuffleDependency) new JavaSparkContext(session.sparkContext()).parallelize(STRINGS, 1)
        .mapToPair(word -> new Tuple2<>(word, word.length())).partitionBy(new HashPartitioner(partitions)).rdd().dependencies().head();
    runMapStage(dependency, Way.BYPASS);
    List<Manifest.Block> blocks = new ArrayList<>();
    long map = ((MapOutputTrackerMaster) env.mapOutputTracker()).shuffleStatuses().apply(dependency.shuffleId()).mapStatuses()[0].mapId();
    for (int partition = 0; partition < partitions; partition++) {
      BlockId id = new ShuffleBlockId(dependency.shuffleId(), map, partition);
      ManagedBuffer stored = env.blockManager().getLocalBlockData(id);
      if (stored.size() == 0) continue;
      try (InputStream bytes = env.serializerManager().wrapStream(id, stored.createInputStream())) {
        blocks.add(new Manifest.Block(map, partition, bytes.readAllBytes()));
      }
    }
    keep(new Manifest.Shuffle(name + "-rdd", "", dependency.shuffleId(), partitions, codec, checksum, key, false, blocks));
  }

  /** Changes the settings that Spark reads for each shuffle. */
  void configure(Way way) {
    env.conf().set("spark.shuffle.sort.bypassMergeThreshold", way == Way.BYPASS ? "200" : "0")
        .set("spark.shuffle.spill.numElementsForceSpillThreshold", "" + (way.spills ? rows / 6 : Integer.MAX_VALUE))
        .set("spark.shuffle.unsafe.fastMergeEnabled", "" + (way != Way.RECOMPRESSED));
  }

  void runMapStage(ShuffleDependency dependency, Way way) throws Exception {
    Await.result(session.sparkContext().submitMapStage(dependency), Duration.Inf());
    session.sparkContext().listenerBus().waitUntilEmpty();
    String handle = dependency.shuffleHandle().getClass().getSimpleName();
    long bytes = spilled.getAndSet(0);
    Manifest.check(handle.equals(way.handle) && bytes > 0 == way.spills, "%s %s: Spark took a %s and spilled %d bytes", name, way, handle, bytes);
  }

  /** Copies a shuffle's files, each to the same place in its directory. */
  void keep(Manifest.Shuffle shuffle) throws IOException {
    DiskBlockManager disk = env.blockManager().diskBlockManager();
    for (int i = 0; i < disk.localDirs().length; i++) {
      Path from = disk.localDirs()[i].toPath(), to = Files.createDirectories(Manifest.dir(root, shuffle.name(), i));
      for (File file : CollectionConverters.asJava(disk.getAllFiles())) {
        if (!file.toPath().startsWith(from) || !file.getName().startsWith("shuffle_" + shuffle.id() + "_")) continue;
        Path copy = to.resolve(from.relativize(file.toPath()));
        Files.createDirectories(copy.getParent());
        Files.copy(file.toPath(), copy);
      }
    }
    MANIFEST.shuffles().add(shuffle);
  }
}
