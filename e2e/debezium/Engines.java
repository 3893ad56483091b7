import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.io.PrintStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** Runs Debezium engines, and prints their records as lines of JSON. */
final class Engines {
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  private Engines() {}

  /** Starts an engine for each argument, which holds its properties. Ends when the input does. */
  public static void main(String[] arguments) throws IOException {
    for (String argument : arguments) {
      Properties settings = new Properties();
      settings.load(new StringReader(argument));
      new Thread(engine(settings)).start();
    }
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }

  private static Runnable engine(Properties settings) {
    String line = "{\"engine\": \"%s\", \"key\": %s, \"value\": %s}%n";
    String name = settings.getProperty("name");
    return DebeziumEngine.create(Json.class)
        .using(settings)
        .using((success, message, error) -> fail(message))
        .notifying(record -> OUT.print(line.formatted(name, record.key(), record.value())))
        .build();
  }

  private static void fail(String message) {
    System.err.println(message);
    Runtime.getRuntime().halt(1);
  }
}
