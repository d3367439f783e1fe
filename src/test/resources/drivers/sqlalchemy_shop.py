"""A small SQLAlchemy application that knows nothing of poolers. Every tenth request writes."""
import sys

from sqlalchemy import Column, ForeignKey, Integer, create_engine, func, select
from sqlalchemy.orm import Session, declarative_base, joinedload, relationship

Base = declarative_base()


class Customer(Base):
    __tablename__ = "customer"
    id = Column(Integer, primary_key=True)
    visits = Column(Integer, default=0)
    purchases = relationship("Purchase", back_populates="customer")


class Purchase(Base):
    __tablename__ = "purchase"
    id = Column(Integer, primary_key=True)
    price = Column(Integer)
    customer_id = Column(ForeignKey("customer.id"))
    customer = relationship(Customer, back_populates="purchases")


def buy(session):
    customer = session.get(Customer, 1, with_for_update=True)
    customer.visits += 1
    session.add(Purchase(price=3, customer=customer))


def browse(session, bought):
    customer = session.get(Customer, 1)
    assert customer.visits == bought
    assert len(customer.purchases) == bought
    assert session.scalar(select(func.sum(Purchase.price)).filter_by(customer=customer)) == 3 * bought
    latest = select(Purchase).options(joinedload(Purchase.customer)).order_by(Purchase.id.desc()).limit(5)
    assert len(session.scalars(latest).all()) == min(5, bought)


engine = create_engine("postgresql://", future=True)
Base.metadata.create_all(engine)
with Session(engine) as session, session.begin():
    session.add(Customer(id=1))
for request in range(int(sys.argv[1])):
    with Session(engine) as session, session.begin():
        if request % 10 == 0:
            buy(session)
        else:
            browse(session, request // 10 + 1)
