import java.util.Arrays;
import java.util.Properties;
import java.util.Scanner;
import java.util.stream.Collectors;

/** The line protocol, for the programs in Java. */
class Lines {
    static Properties settings(String[] arguments) {
        var settings = new Properties();
        Arrays.stream(arguments).skip(2).map(each -> each.split("=", 2)).forEach(each -> settings.put(each[0], each[1]));
        return settings;
    }

    /** A thread that lives until standard input ends. */
    static Thread watchInput() {
        var thread = new Thread(() -> new Scanner(System.in).hasNext());
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void say(Object... words) {
        System.out.println(Arrays.stream(words).map(String::valueOf).collect(Collectors.joining(" ")));
    }
}
