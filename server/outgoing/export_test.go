package outgoing

// For the test of query plans, which counts the blocks that one transaction reads.
var FindDelivery, DeliveryID = findDelivery, deliveryID
