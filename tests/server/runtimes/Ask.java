import java.net.HttpURLConnection;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** java Ask.java BODY URL...: posts the body to each URL with each of the two built-in clients. */
public class Ask {
    public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("greeting"));
        for (int i = 1; i < args.length; i++) {
            var uri = URI.create(args[i]);
            var request = HttpRequest.newBuilder(uri)
                    .headers("Content-Type", "application/json", "A2A-Version", "1.0")
                    .POST(HttpRequest.BodyPublishers.ofString(args[0]))
                    .build();
            System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());

            var connection = (HttpURLConnection) uri.toURL().openConnection();
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setRequestProperty("A2A-Version", "1.0");
            connection.setDoOutput(true);
            connection.getOutputStream().write(args[0].getBytes());
            System.out.println(new String(connection.getInputStream().readAllBytes()));
        }
        System.exit(0); // or the clients' threads delay the end
    }
}
