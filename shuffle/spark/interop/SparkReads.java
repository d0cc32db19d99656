import java.io.*;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import java.util.zip.Checksum;
import org.apache.spark.SparkConf;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.*;
import org.apache.spark.network.shuffle.checksum.*;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.network.util.*;
import org.apache.spark.serializer.*;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.*;
import scala.Option;

/**
 * Has Spark's external shuffle service serve what Go wrote, and Spark's client, codecs and deserializer read it.
 * Arguments: the directory of SparkWrites, whose tables are the right answer, and Go's directory.
 */
public class SparkReads {
  static final String HOST = "127.0.0.1";

  public static void main(String[] args) throws Exception {
    Path root = Path.of(args[1]);
    Map<String, Manifest.Table> tables = Manifest.read(Path.of(args[0])).tables();
    List<Manifest.Shuffle> shuffles = Manifest.read(root).shuffles();
    Manifest.check(!shuffles.isEmpty(), "Go wrote nothing");
    TransportConf conf = new TransportConf("shuffle", new MapConfigProvider(Map.of("spark.shuffle.service.index.cache.size", "2g")));
    // ExternalShuffleService does just this, but listens on every interface.
    try (TransportContext context = new TransportContext(conf, new ExternalBlockHandler(conf, null));
        TransportServer server = context.createServer(HOST, 0, List.of());
        ExternalBlockStoreClient client = new ExternalBlockStoreClient(conf, null, false, 60_000)) {
      client.init("application");
      for (Manifest.Shuffle shuffle : shuffles) {
        String[] dirs = {Manifest.dir(root, shuffle.name(), 0).toString(), Manifest.dir(root, shuffle.name(), 1).toString()};
        client.registerWithShuffleServer(HOST, server.getPort(), shuffle.name(),
            new ExecutorShuffleInfo(dirs, 64, "org.apache.spark.shuffle.sort.SortShuffleManager"));
        Reducer reducer = new Reducer(client, server.getPort(), shuffle, tables.get(shuffle.table()));
        reducer.readEachBlock();
        if (shuffle.key() == null) reducer.readBatches();
      }
    }
    System.out.printf("Spark read the same rows from %d shuffles that Go wrote.%n", shuffles.size());
  }

  record Reducer(ExternalBlockStoreClient client, int port, Manifest.Shuffle shuffle, Manifest.Table table) {
    void readEachBlock() throws Exception {
      Map<Integer, List<List<String>>> want = new TreeMap<>(), got = new TreeMap<>();
      for (Manifest.Row row : table.rows()) {
        want.computeIfAbsent(Math.floorMod(row.hash(), shuffle.partitions()), p -> new ArrayList<>()).add(row.fields());
      }
      for (Manifest.Block block : shuffle.blocks()) {
        BlockId id = new ShuffleBlockId(shuffle.id(), block.map(), block.partition());
        byte[] stored = fetch(id);
        checkSum(block, stored);
        got.computeIfAbsent(block.partition(), p -> new ArrayList<>()).addAll(decode(id, stored));
      }
      Manifest.check(want.equals(got), "%s: the partitions hold other rows than the table's", shuffle.name());
    }

    /** Spark fetches neighbouring partitions as one stream, unless they are encrypted. */
    void readBatches() throws Exception {
      List<List<String>> got = new ArrayList<>();
      for (long map : shuffle.blocks().stream().mapToLong(Manifest.Block::map).distinct().toArray()) {
        BlockId id = new ShuffleBlockBatchId(shuffle.id(), map, 0, shuffle.partitions());
        got.addAll(decode(id, fetch(id)));
      }
      got.sort(Comparator.comparingLong(row -> Long.parseLong(row.get(0))));
      Manifest.check(got.equals(table.rows().stream().map(Manifest.Row::fields).toList()), "%s: the batches hold other rows", shuffle.name());
    }

    /** The service compares the checksum file with the data file, and with the sum of what the client got. */
    void checkSum(Manifest.Block block, byte[] stored) {
      if (shuffle.checksum().equals("none")) return;
      Checksum sum = ShuffleChecksumHelper.getChecksumByAlgorithm(shuffle.checksum());
      sum.update(stored);
      Cause cause = client.diagnoseCorruption(HOST, port, shuffle.name(), shuffle.id(), block.map(), block.partition(), sum.getValue(), shuffle.checksum());
      Manifest.check(cause == Cause.CHECKSUM_VERIFY_PASS, "%s: %s for %s", shuffle.name(), cause, block);
    }

    byte[] fetch(BlockId id) throws Exception {
      CompletableFuture<byte[]> fetched = new CompletableFuture<>();
      client.fetchBlocks(HOST, port, shuffle.name(), new String[] {id.name()}, new BlockFetchingListener() {
        @Override public void onBlockFetchSuccess(String name, ManagedBuffer data) {
          try (InputStream in = data.createInputStream()) {
            fetched.complete(in.readAllBytes());
          } catch (IOException e) {
            fetched.completeExceptionally(e);
          }
        }
        @Override public void onBlockFetchFailure(String name, Throwable cause) { fetched.completeExceptionally(cause); }
      }, null);
      return fetched.get(2, TimeUnit.MINUTES);
    }

    List<List<String>> decode(BlockId id, byte[] stored) {
      SparkConf conf = Manifest.confFor(shuffle.codec());
      StructType schema = StructType.fromDDL(table.ddl());
      InputStream bytes = new SerializerManager(new JavaSerializer(conf), conf, Option.apply(shuffle.key())).wrapStream(id, new ByteArrayInputStream(stored));
      List<List<String>> rows = new ArrayList<>();
      var records = new UnsafeRowSerializer(schema.size(), null).newInstance().deserializeStream(bytes).asKeyValueIterator();
      while (records.hasNext()) rows.add(Tables.text((InternalRow) records.next()._2(), schema));
      return rows;
    }
  }
}
