// The slow program of docs/walkthrough.md. It prices orders, and prints a statement of them.
import 'dart:math';

class Order {
  final int id;
  final double price;
  Order(this.id, this.price);
}

@pragma('vm:never-inline')
double priceOf(int id) {
  var price = 1.0;
  for (var day = 1; day < 400; day++) {
    price += sqrt(price) / (id + day);
  }
  return price;
}

@pragma('vm:never-inline')
List<Order> loadOrders() => [for (var id = 0; id < 8000; id++) Order(id, priceOf(id))];

@pragma('vm:never-inline')
String lineOf(Order order) => 'order ${order.id}: ${order.price.round()} cents\n';

@pragma('vm:never-inline')
String statement(List<Order> orders) {
  var text = '';
  for (final order in orders) {
    text += lineOf(order);
  }
  return text;
}

void main() {
  var size = 0;
  for (var customer = 0; customer < 40; customer++) {
    size += statement(loadOrders()).length;
  }
  print('$size characters');
}
