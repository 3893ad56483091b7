import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.StreamTableCommit;
import org.apache.paimon.table.sink.StreamTableWrite;
import org.apache.paimon.table.sink.StreamWriteBuilder;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.utils.CloseableIterator;

/** Paimon's primary-key writer with a lookup changelog. It takes the commands of peer.py. */
public final class PaimonPeer {
  private static final int LONGS = 7;
  private static final int COLUMNS = 10;
  private static final int SCAN_BATCH = 10_000;
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  private final RootAllocator allocator = new RootAllocator();
  private final ExecutorService threads = Executors.newFixedThreadPool(CORES);
  private final List<StreamTableWrite> writers = new ArrayList<>(); // one for each bucket
  private final Table table;
  private final StreamTableCommit committer;
  private long commits;

  private PaimonPeer(int memoryMib) throws Exception {
    Schema.Builder schema = Schema.newBuilder().column("id", DataTypes.BIGINT()).primaryKey("id");
    for (int c = 1; c < LONGS; c++) {
      schema.column("n" + c, DataTypes.BIGINT());
    }
    for (int c = LONGS; c < COLUMNS; c++) {
      schema.column("s" + (c - LONGS + 1), DataTypes.STRING());
    }
    schema
        .option("bucket", String.valueOf(CORES))
        .option("changelog-producer", "lookup")
        .option("lookup.cache-max-memory-size", memoryMib / 2 / CORES + " mb")
        .option("write-buffer-size", memoryMib / 8 / CORES + " mb");
    var warehouse = new org.apache.paimon.fs.Path(Path.of("lake").toUri());
    Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(warehouse));
    Identifier name = Identifier.create("peers", "target");
    catalog.createDatabase(name.getDatabaseName(), false);
    catalog.createTable(name, schema.build(), false);
    table = catalog.getTable(name);
    StreamWriteBuilder builder = table.newStreamWriteBuilder();
    for (int bucket = 0; bucket < CORES; bucket++) {
      StreamTableWrite writer = builder.newWrite();
      writer.withIOManager(IOManager.create(System.getProperty("java.io.tmpdir")));
      writers.add(writer);
    }
    committer = builder.newCommit();
  }

  private ArrowStreamReader staged() throws Exception {
    return new ArrowStreamReader(FileChannel.open(Path.of("batch.arrows")), allocator);
  }

  /** Returns once the rows and their changelog are committed. */
  private void write() throws Exception {
    commits++;
    List<CommitMessage> files = new ArrayList<>();
    try (ArrowStreamReader reader = staged()) {
      reader.loadNextBatch();
      VectorSchemaRoot rows = reader.getVectorSchemaRoot();
      List<Callable<List<CommitMessage>>> tasks = new ArrayList<>();
      for (int i = 0; i < CORES; i++) {
        int bucket = i;
        tasks.add(() -> writeBucket(rows, bucket));
      }
      for (Future<List<CommitMessage>> task : threads.invokeAll(tasks)) {
        files.addAll(task.get());
      }
    }
    committer.commit(commits, files);
    Long changes = table.latestSnapshot().orElseThrow().changelogRecordCount();
    if (changes == null || changes == 0) {
      throw new IllegalStateException("the commit has no changelog");
    }
  }

  private List<CommitMessage> writeBucket(VectorSchemaRoot rows, int bucket) throws Exception {
    StreamTableWrite writer = writers.get(bucket);
    GenericRow row = new GenericRow(COLUMNS);
    for (int i = 0; i < rows.getRowCount(); i++) {
      row.setField(0, ((BigIntVector) rows.getVector(0)).get(i));
      if (writer.getBucket(row) != bucket) {
        continue;
      }
      for (int c = 1; c < LONGS; c++) {
        row.setField(c, ((BigIntVector) rows.getVector(c)).get(i));
      }
      for (int c = LONGS; c < COLUMNS; c++) {
        row.setField(c, BinaryString.fromBytes(((VarCharVector) rows.getVector(c)).get(i)));
      }
      writer.write(row);
    }
    // Compaction makes the changelog, so the commit waits for it, as Flink's does by default.
    return writer.prepareCommit(true, commits);
  }

  private void scan(OutputStream out) throws Exception {
    ReadBuilder builder = table.newReadBuilder();
    try (ArrowStreamReader sample = staged();
        VectorSchemaRoot batch = sample.getVectorSchemaRoot();
        CloseableIterator<InternalRow> rows =
            builder.newRead().createReader(builder.newScan().plan()).toCloseableIterator()) {
      ArrowStreamWriter stream = new ArrowStreamWriter(batch, null, out);
      while (rows.hasNext()) {
        batch.allocateNew();
        int count = 0;
        for (; count < SCAN_BATCH && rows.hasNext(); count++) {
          InternalRow row = rows.next();
          for (int c = 0; c < LONGS; c++) {
            ((BigIntVector) batch.getVector(c)).setSafe(count, row.getLong(c));
          }
          for (int c = LONGS; c < COLUMNS; c++) {
            ((VarCharVector) batch.getVector(c)).setSafe(count, row.getString(c).toBytes());
          }
        }
        batch.setRowCount(count);
        stream.writeBatch();
      }
      stream.end();
    }
  }

  private void serve(OutputStream answers) throws Exception {
    String version = "Paimon " + Table.class.getPackage().getImplementationVersion() + "\n";
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String command; (command = commands.readLine()) != null; answers.flush()) {
      switch (command) {
        case "load", "write" -> write();
        case "version", "loaded", "scan" -> {}
        default -> throw new IllegalArgumentException("unknown command " + command);
      }
      answers.write(version.getBytes(StandardCharsets.UTF_8));
      if (command.equals("scan")) {
        scan(answers);
      }
    }
  }

  /** Serves until its input ends. The argument is its memory in MiB. */
  public static void main(String[] args) {
    OutputStream answers = new BufferedOutputStream(System.out, 1 << 16);
    System.setOut(System.err); // what a library prints must not pass for an answer
    try {
      new PaimonPeer(Integer.parseInt(args[0])).serve(answers);
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1); // or the threads would keep the process
    }
    System.exit(0);
  }
}
